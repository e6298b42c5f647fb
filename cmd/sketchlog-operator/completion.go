package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"sketchlog.io/operator/crds"
	"sketchlog.io/operator/reconcile"
)

// offer gives shell completion a flag's values.
func offer(command *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// completeClusters offers the names of a namespace's clusters as a command's one argument.
func (f *connectionFlags) completeClusters(namespace *string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		clusters, err := f.listClusters(command.Context(), *namespace)
		if err != nil {
			cobra.CompErrorln(err.Error())
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		for _, cluster := range clusters.Items {
			if strings.HasPrefix(cluster.Name, typed) {
				names = append(names, cluster.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (f *connectionFlags) listClusters(ctx context.Context, namespace string) (*metav1.PartialObjectMetadataList, error) {
	config, err := f.apply(reconcile.Config{})
	if err != nil {
		return nil, err
	}
	connection, own, err := config.RESTConfig()
	if err != nil {
		return nil, err
	}
	connection.Timeout = 5 * time.Second // the shell hangs meanwhile
	client, err := metadata.NewForConfig(connection)
	if err != nil {
		return nil, err
	}
	resource := schema.GroupVersionResource{Group: crds.Group, Version: crds.Version, Resource: crds.Resource}
	return client.Resource(resource).Namespace(cmp.Or(namespace, own)).List(ctx, metav1.ListOptions{})
}
