package integration

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"sketchlog.io/operator/crds"
)

func patching(patch string) admissionv1.AdmissionResponse {
	return admissionv1.AdmissionResponse{Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(patch)}
}

// webhook has answer decide on each write to a resource in the rig's namespace. It may take 3 s.
func (r *rig) webhook(resource, failurePolicy string, answer func(context.Context) admissionv1.AdmissionResponse) {
	var called atomic.Bool
	server := serveTLS(r.TB.(*testing.T), r.plane, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(request.Body).Decode(&review) != nil {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{Allowed: true}
		if called.Store(true); review.Request.Resource.Resource == resource {
			review.Response = new(answer(request.Context()))
		}
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(w).Encode(review)
	}))
	r.Kubectl(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{
		name: test.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s},
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, failurePolicy: %[4]s, timeoutSeconds: 3,
		rules: [{apiGroups: ["*"], apiVersions: [v1], resources: [%s, secrets], operations: [CREATE, UPDATE]}]}]}`,
		r.Namespace, server.URL, base64.StdEncoding.EncodeToString(readFile(r, r.plane.CAFile)), failurePolicy, resource), "apply", "-f", "-")
	r.Eventually(func() error {
		if r.Kubectl("", "create", "secret", "generic", "probe", "--dry-run=server"); !called.Load() {
			return fmt.Errorf("the webhook is not called yet")
		}
		return nil
	})
}

func TestAWebhookThatChangesTheClaimCausesNoRefusalOrLoop(t *testing.T) {
	r := newRig(t)
	r.webhook("persistentvolumeclaims", "Fail", func(context.Context) admissionv1.AdmissionResponse {
		return patching(`[{"op": "add", "path": "/metadata/labels/team", "value": "a"},
			{"op": "add", "path": "/spec/accessModes", "value": ["ReadWriteOncePod"]}]`)
	})
	r.startSweeping()
	r.ready("{}")
	r.Kubectl("", "delete", "mutatingwebhookconfiguration", r.Namespace)
	r.ready(`{image: "x:2", commonLabels: {cost: b}}`)
	r.AwaitField(claim, ".metadata.labels['team', 'cost']", "a b")
	r.awaitQuiet()
}

func TestAHangingWebhookThatMayBeIgnoredIsOutlastedAndMentioned(t *testing.T) {
	r := newRig(t)
	r.webhook("configmaps", "Ignore", func(ctx context.Context) admissionv1.AdmissionResponse {
		<-ctx.Done()
		return admissionv1.AdmissionResponse{}
	})
	r.config.HTTPTimeout = 2500 * time.Millisecond // just under the webhook's, as with the defaults
	r.start()
	r.ready("{}")
	r.expectText(r.log.String(), "an admission webhook may be hanging")
}

func TestControlCharactersReachNoStatusEventOrTerminal(t *testing.T) {
	r := newRig(t)
	r.webhook("configmaps", "Fail", func(context.Context) (refusal admissionv1.AdmissionResponse) {
		_ = json.Unmarshal([]byte(`{"status": {"message": "no\u001b[2J\r\u0007\u009bway"}}`), &refusal)
		return refusal
	})
	r.start()
	r.Apply("c", "{}")
	status := r.Await("c", crds.PhaseError, "Refused", `no\x1b[2J\r\a\u009bway`)
	r.awaitEvent("Warning Refused")
	stdout, stderr := r.run(2, r.Manifest("c", "{}"), r.connected("diff -f -"))
	_, once := r.run(1, "", r.connected("--once -n "+r.Namespace))
	for _, text := range []string{status.Message, strings.Join(r.events(), " "), stdout, stderr, once, r.log.String()} {
		if strings.ContainsAny(text, "\x1b\r\a\u009b") || !strings.Contains(text, "way") {
			t.Errorf("%q", text)
		}
	}
}
