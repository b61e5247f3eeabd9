# The API and its workers, on a Redis and an S3 bucket of your own. See docs/deployment.md.
#
# Put your registry's name for the image in both deployments, and make the secret first:
#
#   kubectl create secret generic modelsieve --from-env-file=secrets.env
#
# It holds MODELSIEVE_API_KEYS, MODELSIEVE_REDIS_URL, MODELSIEVE_BLOB_URL and the AWS_* variables.
apiVersion: v1
kind: ConfigMap
metadata:
  name: modelsieve
data:
  # These keep each pod within its limits below, so that a large job fails and the pod does not.
  MODELSIEVE_WORKERS: "2"
  MODELSIEVE_MAX_JOB_BYTES: "2147483648"
  MODELSIEVE_MAX_REQUEST_BYTES: "2147483648"
  MODELSIEVE_MAX_UPLOAD_BYTES: "268435456"
  MODELSIEVE_TABLE_CACHE_BYTES: "268435456"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: modelsieve-api
spec:
  replicas: 2
  selector:
    matchLabels: {app: modelsieve, role: api}
  template:
    metadata:
      labels: {app: modelsieve, role: api}
    spec:
      automountServiceAccountToken: false
      # They would be variables that start with MODELSIEVE_, as the settings do.
      enableServiceLinks: false
      # Five seconds to leave the service, and twenty for the requests under way.
      terminationGracePeriodSeconds: 30
      containers:
        - name: api
          image: modelsieve
          # `command` would replace the image's init.
          args: [modelsieve, serve, --host, 0.0.0.0]
          envFrom:
            - configMapRef: {name: modelsieve}
            - secretRef: {name: modelsieve}
          ports:
            - {name: http, containerPort: 8000}
          # An upgrade may go through every record once before the API answers.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          # It does not look at storage, whose outage no restart would mend.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 6Gi, ephemeral-storage: 3Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: temporary
          emptyDir: {sizeLimit: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: modelsieve-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: modelsieve, role: worker}
  template:
    metadata:
      labels: {app: modelsieve, role: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        # A worker has no probe. It exits if it cannot work, and a stalled one's tasks go to others.
        - name: worker
          image: modelsieve
          args: [modelsieve, worker]
          envFrom:
            - configMapRef: {name: modelsieve}
            - secretRef: {name: modelsieve}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 6Gi, ephemeral-storage: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: temporary
          emptyDir: {sizeLimit: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: modelsieve
spec:
  selector: {app: modelsieve, role: api}
  ports:
    - {name: http, port: 80, targetPort: http}
