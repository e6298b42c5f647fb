package kube

import (
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// What a dynamic client can ask the API server to answer with.
const (
	wholeObjects = "application/json"
	onlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
)

func newDynamic(config *rest.Config, client *http.Client, accept string) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	config.AcceptContentTypes = accept
	config.ContentType = runtime.ContentTypeJSON
	config.NegotiatedSerializer = onePassSerializer{config.NegotiatedSerializer}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(config, client)
	return dynamic.New(restClient), err
}

// onePassSerializer parses an answer of one object once. The dynamic client's own parses it three times.
type onePassSerializer struct{ runtime.NegotiatedSerializer }

func (s onePassSerializer) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return onePassDecoder{s.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type onePassDecoder struct{ forErrorsAndWatches runtime.Decoder }

func (d onePassDecoder) Decode(data []byte, kind *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if _, isAnswer := into.(runtime.Unstructured); isAnswer {
		return unstructured.UnstructuredJSONScheme.Decode(data, kind, into)
	}
	return d.forErrorsAndWatches.Decode(data, kind, into)
}
