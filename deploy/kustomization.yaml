# Set the images and the models below, make the Secret `evenhand` (docs/guides/deploy.md), then: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes/proxy.yaml
  - kubernetes/scaling.yaml
  - kubernetes/refresh.yaml

images:
  - name: evenhand
    newName: registry.example.com/evenhand
    newTag: 0.1.0
  - name: evenhand-trainer
    newName: registry.example.com/evenhand-trainer
    newTag: 0.1.0

# A generated name ends in a hash of the content, so a changed setting rolls the pods.
configMapGenerator:
  - name: evenhand-settings
    files: [evenhand.toml]
  - name: evenhand-models
    literals:
      - EVENHAND_UPSTREAM=https://llm.example.com/v1
      - TARGET=https://llm.example.com/v1
      - TARGET_MODEL=your-model

labels:
  - pairs:
      app.kubernetes.io/name: evenhand
    includeSelectors: true
