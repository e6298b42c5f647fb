package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"sketchlog.io/operator/reconcile/internal/kube"
)

// Error is a failed request. Its StatusCode is the HTTP status of the server's answer, or 0 if
// there was none. It wraps the cause, so the apierrors package sees through it.
type Error = kube.Error

// Client is the operator's own connection, addressed by API path, such as
// "/apis/sketchlog.io/v1alpha1/namespaces/monitoring/sketchlogclusters/production".
// With Config.DryRun its writes are checked by the server and not kept.
type Client struct {
	kube   *kube.Client
	dryRun bool
}

// NewClient finds the API server as [New] does. It sends no request.
func NewClient(config Config) (*Client, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	client, err := config.access().Connect(config.HTTPTimeout, config.WatchTimeout, nil)
	if err != nil {
		return nil, err
	}
	return &Client{kube: client, dryRun: config.DryRun}, nil
}

// Close drops the client's idle connections.
func (c *Client) Close() { c.kube.CloseIdle() }

// Get reads an object, or a collection as a list object with "items".
func (c *Client) Get(ctx context.Context, path string) (*unstructured.Unstructured, error) {
	ref, err := parsePath(path)
	if err != nil {
		return nil, err
	}
	if ref.Name != "" {
		return c.kube.Get(ctx, ref)
	}
	list, err := c.kube.List(ctx, ref, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: list.UnstructuredContent()}, nil
}

// Apply creates or updates an object by forced server-side apply, as the field manager
// sketchlog-operator. The path is the object's or its collection's.
func (c *Client) Apply(ctx context.Context, path string, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	ref, err := parsePath(path)
	if err != nil {
		return nil, err
	}
	ref.Name = cmp.Or(ref.Name, object.GetName())
	return c.kube.Apply(ctx, ref, object, c.dryRun)
}

// Delete removes an object. One that does not exist is no error.
func (c *Client) Delete(ctx context.Context, path string) error {
	ref, err := parsePath(path)
	if err != nil {
		return err
	}
	return c.kube.Delete(ctx, ref, metav1.DeleteOptions{DryRun: kube.DryRun(c.dryRun)})
}

// Watch yields the changes to a collection or an object since resourceVersion; with "", it starts
// with what exists. It ends with ctx, after Config.WatchTimeout, or after yielding an error.
func (c *Client) Watch(ctx context.Context, path, resourceVersion string) iter.Seq2[watch.Event, error] {
	return func(yield func(watch.Event, error) bool) {
		ref, err := parsePath(path)
		if err != nil {
			yield(watch.Event{}, err)
			return
		}
		options := metav1.ListOptions{ResourceVersion: resourceVersion}
		if ref.Name != "" {
			options.FieldSelector = "metadata.name=" + ref.Name
		}
		watcher, err := c.kube.Watch(ctx, ref, options)
		if err != nil {
			yield(watch.Event{}, err)
			return
		}
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if event.Type == watch.Error && ctx.Err() == nil {
				yield(watch.Event{}, kube.Wrap(apierrors.FromObject(event.Object)))
			}
			if event.Type == watch.Error || !yield(event, nil) {
				return
			}
		}
	}
}

var apiPath = regexp.MustCompile(`^/?(?:api|apis/([^/?#]+))/([^/?#]+)(?:/namespaces/([^/?#]+))?/([^/?#]+)(?:/([^/?#]+)((?:/[^/?#]+)*))?/?$`)

func parsePath(path string) (kube.Ref, error) {
	match := apiPath.FindStringSubmatch(path)
	if match == nil {
		return kube.Ref{}, fmt.Errorf("path %q: want /api/v1/… or /apis/GROUP/VERSION/…, ending in a resource or a name", path)
	}
	resource := schema.GroupVersionResource{Group: match[1], Version: match[2], Resource: match[4]}
	return kube.Ref{Resource: resource, Namespace: match[3], Name: match[5], Subresource: strings.Split(match[6], "/")[1:]}, nil
}
