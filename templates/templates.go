// Package templates holds the shape of every object that the operator creates: one YAML template
// an object, the partials that they share, and the files that pods are given. Package render fills them in.
package templates

import "embed"

// FS holds the templates.
//
//go:embed *.yaml *.tpl *.cfg *.lua *.py launcher/*.py
var FS embed.FS
