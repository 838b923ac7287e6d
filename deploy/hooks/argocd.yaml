# Runs when the Application is deleted, before Argo CD deletes anything. It needs Argo CD 3.3, and rights.yaml.
apiVersion: batch/v1
kind: Job
metadata:
  name: tenure-teardown
  annotations:
    argocd.argoproj.io/hook: PreDelete
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: tenure-teardown
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: teardown
          image: registry.example.com/tenure:0.1.0 # Your build of deploy/Dockerfile.
          args: [teardown, $(NAMESPACE), --keep-namespace, --yes, --timeout=4m]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
          resources:
            requests: { cpu: 50m, memory: 192Mi }
            limits: { memory: 384Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
