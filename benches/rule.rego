# Only the CRD-under-APIService half of duplicate-openapi-path, for comparison.
package system

clashes contains name if {
	spec := input.request.object.spec
	some version in spec.versions
	version.served
	name := concat(".", [version.name, spec.group])
	data.apiservices[name].spec.service
}

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": count(clashes) == 0},
}
