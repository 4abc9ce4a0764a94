package procedural

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rem-rag/remrag/memory"
)

func spell(name string, steps []memory.Step) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		if names[i] = step.Name; step.Optional {
			names[i] += "?"
		}
	}
	return name + " = " + strings.Join(names, " / ")
}

func TestReadRecipes(t *testing.T) {
	for said, want := range map[string]string{
		"To release: first run the tests, then bump the version, and finally push the tag.":                          "release = run the tests / bump the version / push the tag",
		"To reset the router, first unplug it. Then wait a minute. Finally plug it back in. It's an old one.":        "reset the router = unplug it / wait a minute / plug it back in",
		"Thanks! Here's how we deploy:\n1. Build the image\n2. Run migrations (optional)\n3. Restart\n\nAny doubts?": "deploy = Build the image / Run migrations? / Restart",
		"My morning routine is: stretch, make tea, check the post.":                                                  "morning routine = stretch / make tea / check the post",
		"The steps to close the till are: count the cash; print the report; lock the drawer":                         "close the till = count the cash / print the report / lock the drawer",
		"Release checklist:\n- freeze the branch\n- write notes if needed\n- publish":                                "Release checklist = freeze the branch / write notes? / publish",
		"Whenever I bake bread, I first feed the starter, then mix the dough, then let it rise.":                     "bake bread = feed the starter / mix the dough / let it rise",
		"To make dressing first whisk oil, vinegar and mustard and then add salt.":                                   "make dressing = whisk oil, vinegar and mustard / add salt",
		"From now on, to ship a hotfix: branch -> patch -> test -> merge":                                            "ship a hotfix = branch / patch / test / merge",
		"How to rotate keys: 1) create a key 2) update the vault 3) revoke the old key. Ask me if stuck.":            "rotate keys = create a key / update the vault / revoke the old key",
		"To publish a post, write it, proofread it, then optionally add a picture, then press send.":                 "publish a post = write it / proofread it / add a picture? / press send",
		"Our process for refunds is to check the order, then ask a manager, then pay.":                               "refunds = check the order / ask a manager / pay",
		"To release, first run `make test`, then tag v1.2.3, then push.":                                             "release = run `make test` / tag v1.2.3 / push",
		"To onboard a client: First, send the contract. Next, collect the deposit. Lastly, book a kickoff.":          "onboard a client = send the contract / collect the deposit / book a kickoff",

		"To be honest, first I hated it, then I loved it.":          "",
		"When I got home, first I showered, then I slept.":          "",
		"To celebrate, we went bowling and then had pizza.":         "",
		"To deploy, do I first build and then push?":                "",
		"What are the steps to release: tag, then push?":            "",
		"To my surprise, it rained, then it snowed.":                "",
		"To run the inquiry, Mr. Okafor tapped Dr. Szabo, a judge.": "",
		"To do: laundry": "",
		"I ran the tests, then I bumped the version.":                "",
		"When it rains, the cellar floods and then the pump starts.": "",
	} {
		var got []string
		for _, r := range readRecipes(said) {
			got = append(got, spell(r.Name, r.Steps))
		}
		if strings.Join(got, "\n") != want {
			t.Errorf("%q\n got %q\nwant %q", said, got, want)
		}
	}
}

func FuzzReadRecipes(f *testing.F) {
	f.Add("To release: first run the tests, then tag.")
	f.Add("Steps to go: 1. a 2. b\n- c")
	f.Add("How to x: 1. ")
	f.Fuzz(func(t *testing.T, s string) {
		for _, r := range readRecipes(strings.ToValidUTF8(s, "")) {
			if len(r.Steps) < 2 || len(r.Steps) > maxSteps {
				t.Errorf("%d steps", len(r.Steps))
			}
			for _, step := range r.Steps {
				if step.Name == "" || len(step.Name) > maxStepBytes || strings.Contains(step.Name, "\n") || !utf8.ValidString(step.Name) {
					t.Errorf("step %q", step.Name)
				}
			}
		}
	})
}
