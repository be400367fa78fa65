apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: evenhand
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: evenhand }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 80 }
  behavior:
    scaleDown:
      # A pod can take ten minutes to drain.
      stabilizationWindowSeconds: 600
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evenhand
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: proxy
