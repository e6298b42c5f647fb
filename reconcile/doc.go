// Package reconcile is the operator: it keeps the children of each SketchLogCluster as package
// render says they should be, and reports on their pods. Embed it with [New] and [Operator.Run].
//
// The module's path is not served, so point your module at a checkout:
//
//	go mod edit -require sketchlog.io/operator@v0.0.0 -replace sketchlog.io/operator=../sketchlog-operator
//	go mod tidy
//
// # From the Python API
//
//   - OperatorConfig is [Config], in which zero means the default, and from_env is [ConfigFromEnv].
//   - SketchLogOperator is [New].
//   - run is [Operator.Run]. To stop it, cancel its context; it installs no signal handler.
//   - run_once is [Operator.RunOnce], and reconcile is [Operator.Reconcile].
//   - K8sClient is [NewClient], with the same paths. [Client.Apply] is a server-side apply.
//   - OperatorError is [Error], whose StatusCode is 0 for a transport error.
package reconcile
