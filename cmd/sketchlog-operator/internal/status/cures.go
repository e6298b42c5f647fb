package status

// notObserved is the command's own reason, for a status that is older than the spec.
const notObserved = "NotObserved"

// cures says what to do about each reason. A test holds it equal to the table in docs/status.md.
var cures = map[string]string{
	notObserved: "Wait. If it lasts, check that an operator runs, and that its --namespace and --selector cover this cluster.",

	"RollingOut":         "Wait. If it lasts, kubectl describe pod.",
	"RolloutPaused":      "Run kubectl rollout resume on the Deployment.",
	"PodTerminating":     "Look at its finalizers and its node.",
	"PodNotReady":        "See the message. A server answers 503 until it has first reached the store.",
	"Unschedulable":      "Lower resources, loosen the scheduling rules, or add a node.",
	"ClaimUnbound":       "Check the storage class. A claim keeps its class: to change it, delete the unbound claim and the store's pod. With no class at all, set storage.ephemeral.",
	"Paused":             "Unset paused.",
	"WouldLoseData":      "Change the spec back, or set keepData to false.",
	"EarlierRelease":     "Write a backup file with that release's command, and restore it into a new cluster with another name.",
	"WaitingForDeletion": "Wait, or look at its finalizers.",
	"Restoring":          "Wait. If Velero's restore has failed, delete the cluster with its pods and claim, and restore again.",
	"ClaimTerminating":   "With backup, delete the store's pod once it is ready. Otherwise keep that pod running, take a backup, and follow the runbook for a lost claim.",
	"MissingAPI":         "Install the CRD or grant the right that the message names, or take the field out of the spec.",
	"FieldConflict":      "Stop the writer that the message names. Aim an HPA at the SketchLogCluster.",
	"ImagePullFailed":    "Mend image, or add imagePullSecrets in podTemplate.",
	"CrashLoop":          "Read its log. For OOMKilled, raise the memory limit: in resources for a server, and in storage.resources for the store.",
	"CannotSave":         "If it is full, delete streams or raise storage.volume.size. Otherwise look at the volume and its node. The store recovers by itself.",
	"DatabaseDamaged":    "To try a repair, copy all the files on the claim first. Then follow the runbook for a lost claim.",
	"ClaimLost":          "Create a claim of that name from your volume or a snapshot. Or set keepData to false until the cluster is Ready, which starts it with no streams.",
	"StoreUnreachable":   "Look at the store's pod. If that is ready, check DNS and network policies.",
	"UnsupportedImage":   "See the message. Use an image of SketchLog 1.2.4 or 1.2.5.",
	"TokenInvalid":       "Mend the Secret as the message says. The pod takes it at its next start.",
	"TokenEmpty":         "Put a token in the Secret. The pod takes it at its next start.",
	"BackupStale":        "Read the log of the store's container backup, and follow the runbook for a stale backup. Do not restart a store whose claim is Terminating.",
	"BackupUnreachable":  "Mend the bucket, backup or its Secret. The store's pod tries again within five minutes, or at once if you delete it.",
	"BackupDamaged":      "Make a new cluster with another name, whose restoreFrom names this one and a time before the damage.",
	"BackupMissing":      "Mend restoreFrom.",
	"BackupConflict":     "To keep the claim, change backup.url. To give up its streams and take the copy, delete the claim and then the store's pod.",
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
