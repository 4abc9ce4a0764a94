package procedural

// Tells reports whether a person's text spells out a procedure.
func Tells(text string) bool { return len(readRecipes(text)) > 0 }
