apiVersion: batch/v1
kind: CronJob
metadata:
  name: evenhand-refresh
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      activeDeadlineSeconds: 72000
      # A retry resumes the round, with a new budget.
      backoffLimit: 1
      podFailurePolicy:
        rules:
          # The gate failed. A retry would pay for a whole new round.
          - action: FailJob
            onExitCodes: { operator: In, values: [1] }
      template:
        metadata:
          labels:
            app.kubernetes.io/component: refresh
        spec:
          restartPolicy: Never
          enableServiceLinks: false # See proxy.yaml.
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: refresh
              image: evenhand-trainer
              args:
                - refresh
                - --target=$(TARGET)
                - --model=$(TARGET_MODEL)
                - --budget=10000
                - --html=/data/drift.html
              envFrom:
                - configMapRef: { name: evenhand-models }
              env:
                - { name: EVENHAND_CONFIG, value: /etc/evenhand/evenhand.toml }
                - name: EVENHAND_BANK
                  valueFrom:
                    secretKeyRef: { name: evenhand, key: database-url }
                - name: EVENHAND_TARGET_KEY
                  valueFrom:
                    secretKeyRef: { name: evenhand, key: target-key, optional: true }
                # torch would start a thread for each of the node's cores.
                - name: OMP_NUM_THREADS
                  valueFrom:
                    resourceFieldRef: { resource: requests.cpu }
              resources:
                requests: { cpu: "2", memory: 4Gi }
                limits: { memory: 8Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: settings, mountPath: /etc/evenhand, readOnly: true }
                - { name: data, mountPath: /data }
                - { name: tmp, mountPath: /tmp }
          volumes:
            - name: settings
              configMap: { name: evenhand-settings }
            - name: data
              persistentVolumeClaim: { claimName: evenhand-refresh }
            - name: tmp
              emptyDir: { sizeLimit: 1Gi }
---
# The warm-started generator, the reply cache, the round under way and the drift report.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: evenhand-refresh
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
