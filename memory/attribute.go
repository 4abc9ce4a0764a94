package memory

import "slices"

// An Attribute says what a fact tells of its subject: "home", "employer", "pet",
// "taste" and some fifty more. Later releases may add others.
type Attribute string

// AttributeOther is the attribute of a fact that fits no other.
const AttributeOther Attribute = "other"

// A CustomAttribute is one that an operator has the language model look for.
type CustomAttribute struct {
	// Name is at most 32 small letters, digits and underscores.
	Name Attribute
	// Means tells the model what it is, as in "the crops that they grow".
	Means string
	// Single is set if a subject has one value of it at a time.
	Single bool
}

// Single reports whether a subject has one value of a at a time, so that a new one is likely to replace the old.
func (a Attribute) Single() bool {
	return slices.Contains([]Attribute{"name", "age", "birthday", "gender", "home", "address", "phone", "email", "employer", "occupation", "income", "partner"}, a)
}

// NamesPerson reports whether the value of a is a person or a pet.
func (a Attribute) NamesPerson() bool {
	return slices.Contains([]Attribute{"partner", "child", "relative", "friend", "colleague", "pet"}, a)
}

// Personal reports whether a tells of a person's life, and not of a piece of work or of how to do it.
func (a Attribute) Personal() bool {
	return !slices.Contains([]Attribute{AttributeOther, "project", "tool", "convention", "decision", "setup", "status", "conduct"}, a)
}

// Identifies reports whether a value of a gives its fact away wherever it stands.
func (a Attribute) Identifies() bool { return a == "address" || a == "phone" || a == "email" }
