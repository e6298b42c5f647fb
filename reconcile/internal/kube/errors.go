package kube

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Error is a failed request.
type Error struct {
	// StatusCode is the HTTP status of the server's answer, or 0 if there was none.
	StatusCode int
	// Err is the cause, in the server's own words if it answered.
	Err error
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Wrap turns the error of a client-go call into an *Error, and leaves nil alone.
func Wrap(err error) error {
	if err == nil {
		return nil
	}
	wrapped := &Error{Err: err}
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if answered {
		wrapped.StatusCode = int(status.Status().Code)
	}
	return wrapped
}

// IsTransient reports whether the same request may well succeed a moment later.
func IsTransient(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	switch failure.StatusCode {
	case 0, http.StatusUnauthorized, http.StatusConflict, http.StatusTooManyRequests:
		return true
	}
	return failure.StatusCode >= http.StatusInternalServerError
}

// IsMissingRight tells the 403 of authorization from those of quota and admission. Only the
// wording sets them apart.
func IsMissingRight(err error) bool {
	text := fmt.Sprint(err)
	return apierrors.IsForbidden(err) && (strings.Contains(text, "is forbidden: User ") || strings.Contains(text, "is forbidden: cannot set "))
}

// IsMissingAPI tells the 404 for a kind that the server does not serve from that for an object,
// which names the object.
func IsMissingAPI(err error) bool {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	return apierrors.IsNotFound(err) && status != nil && (status.ErrStatus.Details == nil || status.ErrStatus.Details.Name == "")
}
