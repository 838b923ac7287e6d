# Runs at `helm uninstall`, before Helm deletes anything. Put it in the chart's templates, with rights.yaml.
# Keep --timeout below that of helm, which is 5m by default.
apiVersion: batch/v1
kind: Job
metadata:
  name: tenure-teardown
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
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
