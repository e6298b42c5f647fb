package status

// notObserved is the command's own reason, for a status that is older than the spec.
const notObserved = "NotObserved"

// cures says what to do about each reason. A test holds it equal to the table in docs/status.md.
var cures = map[string]string{
	notObserved: "Wait. If it lasts, check that an operator runs, and that its --namespace and --selector cover this cluster.",

	"RollingOut":         "Wait. If it lasts, kubectl describe pod.",
	"Resharding":         "Wait. Setting replicas back cancels the move. If it lasts, read the log of the mover.",
	"RolloutPaused":      "Run kubectl rollout resume on the Deployment.",
	"PodTerminating":     "Look at its finalizers and its node.",
	"PodNotReady":        "See the message. If connection refused lasts, check containerPort. A router that answers 503 reaches no shard: check DNS and network policies.",
	"Unschedulable":      "Lower resources, loosen the scheduling rules, or add a node.",
	"ClaimUnbound":       "Check the storage class. A claim keeps its class: to change it, delete the unbound claim and its pod.",
	"Paused":             "Unset paused.",
	"WouldLoseData":      "Change the spec back, or set keepData to false.",
	"WouldStrandStreams": "Change the spec back, or move the streams: by sharding.rebalance, or by backup and restore.",
	"WaitingForDeletion": "Wait, or look at its finalizers.",
	"ClaimTerminating":   "With backup, delete the pod once it is ready. Otherwise take a backup while the pod runs, then delete the pod, and restore.",
	"MissingAPI":         "Install the CRD or grant the right that the message names, or take the field out of the spec.",
	"FieldConflict":      "Stop the writer that the message names. Aim an HPA at the SketchLogCluster.",
	"ImagePullFailed":    "Mend image, or add imagePullSecrets in podTemplate.",
	"CrashLoop":          "Read its log. For OOMKilled, raise the memory limit or lower maxStreams.",
	"CannotSave":         "If it is full, raise storage.volume.size. Otherwise look at the volume and its node. The server recovers by itself.",
	"DatabaseDamaged":    "If you want to try a repair, copy all the files on the pod's claim first. Then delete the claim, and the pod. With backup it restores itself; otherwise restore a backup file.",
	"WrongShard":         "Give the pod the claim that is its own, or set replicas to the number in the message.",
	"UnsupportedImage":   "See the message. Use an image of SketchLog 1.2.4 or 1.2.5, or turn storage.durable off.",
	"Restoring":          "Wait. If Velero's restore has failed, delete the cluster with its pods and claims, and restore again.",
	"TokenInvalid":       "Put a token of plain letters and digits in the Secret. The pod takes it at its next start.",
	"TokenEmpty":         "Put a token in the Secret. The pod takes it at its next start.",
	"BackupStale":        "Read the log of the pod's container backup. Mend the bucket, backup or its Secret; a new Secret needs a restart of the pods. Restart no pod whose claim is Terminating: follow the runbook for a stale backup instead.",
	"BackupUnreachable":  "Mend the bucket, backup or its Secret. The pod tries again within five minutes, or at once if you delete it.",
	"BackupDamaged":      "Make a new cluster with another name, whose restoreFrom names this one and a time before the damage. All its shards go back to that time, so keep this cluster's claims: they have the newer events of the other shards.",
	"BackupMissing":      "Mend restoreFrom.",
	"BackupConflict":     "To keep the claim, change backup.url. To give up its streams and take the copy, delete the claim and then the pod.",
	"ReshardingFailed":   "Mend what the message names, or set replicas back. The mover tries again within five minutes, or at once if you delete its pod.",
	"SecretMissing":      "Create the Secret or key that the message names.",
	"ContainerFailed":    "See the message; set runAsUser in podTemplate for a root image.",
	"PodsRefused":        "Mend the quota, policy or service account that the message names.",
	"RolloutTimedOut":    "Look at the new pod with kubectl describe pod.",
	"InvalidSpec":        "Mend the field that the message names.",
	"NameTaken":          "Remove that object, or rename the cluster.",
	"Refused":            "Mend the field, policy, quota or right that the message names.",
	"APIError":           "Look at the API server and its webhooks.",
	"InternalError":      "Report it, with the stack from the log.",
}
