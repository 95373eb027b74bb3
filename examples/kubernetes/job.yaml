# Runs a campaign from inside the cluster, with the account of rbac.yaml. docs/ci.md explains it.
apiVersion: v1
kind: ConfigMap
metadata: {name: shaketable}
data:
  campaign.yaml: |
    services:
      web: {pods: deployment/web}
    operations:
      home: {http: {url: "http://web/"}, timeout: 1s}
    workload:
      home: {rate: 10/s}
    faults:
      - {type: freeze, service: web, pick: one, at: [2s], lasts: 3s}
      - {type: isolate, service: web, pick: one, at: [10s], lasts: 3s}
      - {type: evict, service: web, pick: one, at: [18s], lasts: 20s}
    duration: 45s
---
apiVersion: batch/v1
kind: Job
metadata: {name: shaketable}
spec:
  backoffLimit: 0  # A run with findings exits with 1, and must not be repeated.
  activeDeadlineSeconds: 1800
  template:
    spec:
      serviceAccountName: shaketable
      restartPolicy: Never
      terminationGracePeriodSeconds: 120  # A run that is told to stop heals its faults first.
      containers:
        - name: shaketable
          image: &image shaketable:1  # Replace it with the name under which you pushed the image.
          args: [run, /campaign/campaign.yaml, --out, /runs/run]
          env:
            - {name: SHAKETABLE_HELPER_IMAGE, value: *image}
            - {name: HOME, value: /runs}
          securityContext:
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: campaign, mountPath: /campaign}
            - {name: work, mountPath: /runs}
      volumes:
        - {name: campaign, configMap: {name: shaketable}}
        - {name: work, emptyDir: {}}
