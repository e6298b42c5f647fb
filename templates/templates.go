// Package templates holds the shape of every object that the operator creates: one YAML template
// an object, the partials that they share, and the launcher that pods run. Package render fills them in.
package templates

import "embed"

// FS holds the templates, and the launcher's source in the folder launcher.
//
//go:embed *.yaml *.tpl launcher/*.py launcher/*/*.py
var FS embed.FS
