// Package templates holds the shape of every object that the operator creates: one YAML template
// an object, and the partials that they share. Package render fills them in.
package templates

import "embed"

// FS holds the templates.
//
//go:embed *.yaml *.tpl
var FS embed.FS
