package httpapi

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/rem-rag/remrag/internal/wire"
)

// describe builds the OpenAPI document from the types that the handlers read and write.
func (s *Server) describe() *huma.OpenAPI {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "remrag", Description: "A memory engine for AI agents.", Version: cmp.Or(s.cfg.Version, "dev")},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer", Description: "Needed once a key has been created."}},
		},
		Security: []map[string][]string{{}, {"key": {}}},
	}
	for _, op := range s.operations {
		document.AddOperation(op.describe(schemas))
	}
	describeTransfer(document, schemas)
	describeProxy(document)
	return document
}

func content(mediaType string, schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: schema}}
}

func (op operation) describe(schemas huma.Registry) *huma.Operation {
	segments := strings.Split(op.path, "/")
	var inPath []string
	for i, segment := range segments {
		if name, ok := strings.CutPrefix(segment, ":"); ok {
			segments[i], inPath = "{"+name+"}", append(inPath, name)
		}
	}
	path := strings.Join(segments, "/")
	described := &huma.Operation{
		Method: op.method, Path: path, Summary: op.summary,
		OperationID: huma.GenerateOperationID(op.method, path, struct{}{}),
		Responses: map[string]*huma.Response{
			"200":     {Description: "OK", Content: content("application/json", schemas.Schema(op.out, true, ""))},
			"default": {Description: "An error", Content: content("application/problem+json", schemas.Schema(reflect.TypeFor[Problem](), true, ""))},
		},
	}
	var bodies []*huma.Schema
	for _, in := range op.in {
		for _, field := range wire.Fields(in) {
			param := &huma.Param{Name: field.Name, In: "query", Description: field.Tag.Get("doc"), Required: !strings.Contains(field.Tag.Get("json"), ",omit")}
			if slices.Contains(inPath, field.Name) {
				param.In, param.Required = "path", true
			} else if hasBody(op.method) {
				continue
			}
			param.Schema = huma.SchemaFromField(schemas, field, "")
			described.Parameters = append(described.Parameters, param)
		}
		bodies = append(bodies, bodySchema(schemas, in, inPath))
	}
	if hasBody(op.method) && len(bodies) > 0 {
		body := bodies[0]
		if len(bodies) > 1 {
			body = &huma.Schema{OneOf: bodies}
		}
		described.RequestBody = &huma.RequestBody{Required: true, Content: content("application/json", body)}
	}
	return described
}

// bodySchema describes t without the fields that the path gives.
func bodySchema(schemas huma.Registry, t reflect.Type, inPath []string) *huma.Schema {
	if len(inPath) == 0 {
		return schemas.Schema(t, true, "")
	}
	schema := huma.SchemaFromType(schemas, t)
	for _, name := range inPath {
		delete(schema.Properties, name)
	}
	schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return slices.Contains(inPath, name) })
	return schema
}
