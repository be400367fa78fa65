apiVersion: apps/v1
kind: Deployment
metadata:
  name: evenhand
spec:
  # No `replicas`: each apply would undo the autoscaler's choice.
  selector:
    matchLabels:
      app.kubernetes.io/component: proxy
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/component: proxy
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8787"
        prometheus.io/path: /metrics
    spec:
      # The Service would add EVENHAND_PORT=tcp://... and EVENHAND_SERVICE_HOST, which are wrong settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 630 # See evenhand.toml.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: proxy
      initContainers:
        - name: seed
          image: evenhand
          args: [bank, import, --starter, --if-empty]
          env:
            - name: EVENHAND_BANK
              valueFrom:
                secretKeyRef: { name: evenhand, key: database-url }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      containers:
        - name: proxy
          image: evenhand
          args: [serve]
          ports:
            - { name: http, containerPort: 8787 }
          envFrom:
            - configMapRef: { name: evenhand-models }
          env:
            - { name: EVENHAND_CONFIG, value: /etc/evenhand/evenhand.toml }
            - name: EVENHAND_BANK
              valueFrom:
                secretKeyRef: { name: evenhand, key: database-url }
            - name: EVENHAND_TOKEN
              valueFrom:
                secretKeyRef: { name: evenhand, key: token }
            - name: EVENHAND_UPSTREAM_KEY
              valueFrom:
                secretKeyRef: { name: evenhand, key: upstream-key, optional: true }
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # Patient, since a restart cuts every open stream.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # No CPU limit: throttling would add delay to every request.
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/evenhand, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: settings
          configMap: { name: evenhand-settings }
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
---
apiVersion: v1
kind: Service
metadata:
  name: evenhand
spec:
  selector:
    app.kubernetes.io/component: proxy
  ports:
    - { name: http, port: 8787, targetPort: http }
