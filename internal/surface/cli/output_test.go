package cli

import "testing"

func TestStoredTextCannotSteerTheTerminal(t *testing.T) {
	got := printable("a\x1b[2J\r\u009b\u202e\n\t青")
	if want := `a\u001b[2J\u000d\u009b\u202e` + "\n\t青"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
