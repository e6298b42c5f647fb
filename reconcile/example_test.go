package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os/signal"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile"
)

// Run the operator inside your own program, until it is told to stop.
func Example() {
	config, err := reconcile.ConfigFromEnv()
	if err != nil {
		log.Fatal(err)
	}
	config.Namespace = "monitoring"
	operator, err := reconcile.New(config)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if err := operator.Run(ctx); err != nil {
		log.Print(err)
	}
}

func ExampleOperator_Reconcile() {
	operator, err := reconcile.New(reconcile.Config{Kubeconfig: "kubeconfig"})
	if err != nil {
		log.Fatal(err)
	}
	err = operator.Reconcile(context.Background(), &crds.SketchLogCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "monitoring", Name: "my-cluster"},
		Spec:       crds.Spec{MaxStreams: 5000},
	})
	if err != nil {
		log.Fatal(err)
	}
}

// With no CRD installed there is nothing to do, and that is no error.
func ExampleOperator_RunOnce() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()

	operator, err := reconcile.New(reconcile.Config{APIServer: server.URL, Token: "token"})
	if err != nil {
		panic(err)
	}
	fmt.Println(operator.RunOnce(context.Background()))
	// Output: <nil>
}

func ExampleClient_Watch() {
	client, err := reconcile.NewClient(reconcile.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	for event, err := range client.Watch(context.Background(), "/apis/sketchlog.io/v1alpha1/sketchlogclusters", "") {
		if err != nil {
			log.Print(err)
			break
		}
		fmt.Println(event.Type, event.Object.(metav1.Object).GetName())
	}
}

func ExampleError() {
	server := httptest.NewServer(http.NotFoundHandler())
	client, err := reconcile.NewClient(reconcile.Config{APIServer: server.URL, Token: "token"})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	for range 2 {
		_, err := client.Get(context.Background(), "/apis/sketchlog.io/v1alpha1/sketchlogclusters")
		if failure, ok := errors.AsType[*reconcile.Error](err); ok {
			fmt.Println(failure.StatusCode, apierrors.IsNotFound(err))
		}
		server.Close() // the second request gets no answer at all
	}
	// Output:
	// 404 true
	// 0 false
}
