package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/text"
	"github.com/rem-rag/remrag/memory"
)

const profileURI = "remrag://profile"

func (s server) addProfile() {
	const mediaType = "text/markdown"
	read := func(ctx context.Context, request *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		uri := request.Params.URI
		caller, err := callerOf(ctx)
		if err != nil {
			return nil, s.shown(ctx, err)
		}
		profile, err := caller.profile(ctx)
		if err != nil {
			return nil, s.shown(ctx, err)
		}
		page, next, err := pageOf(profile, strings.TrimPrefix(strings.TrimPrefix(uri, profileURI), "/"))
		if err != nil {
			return nil, sdk.ResourceNotFoundError(uri)
		}
		if next != "" {
			page += fmt.Sprintf("\nThere is more at %s/%s\n", profileURI, next)
		}
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: uri, MIMEType: mediaType, Text: page}}}, nil
	}
	s.AddResource(&sdk.Resource{
		URI: profileURI, Name: "profile", Title: "The user's profile", MIMEType: mediaType,
		Description: "A few lines on who the user is, then all their rules and current facts, in this project and in all.",
	}, read)
	s.AddResourceTemplate(&sdk.ResourceTemplate{
		URITemplate: profileURI + "/{cursor}", Name: "profile-page", MIMEType: mediaType,
		Description: "A later page of a long profile. Each page names the next.",
	}, read)
}

// profile gives the short profile, and then all the facts that hold now, rules first.
func (c Caller) profile(ctx context.Context) (string, error) {
	if err := c.checkOn(ctx); err != nil {
		return "", err
	}
	facts, err := each.Page(func(paging memory.Paging) (memory.Page[memory.Fact], error) {
		return c.Engine.Facts(ctx, memory.FactQuery{User: c.User, Project: c.Project, Paging: paging})
	})
	if err != nil {
		return "", err
	}
	byKind := map[memory.FactKind][]string{}
	for _, fact := range facts {
		byKind[fact.Kind] = append(byKind[fact.Kind], describeFact(fact))
	}
	short, err := c.Engine.Profile(ctx, memory.ProfileQuery{User: c.User, Project: c.Project})
	if err != nil {
		return "", err
	}
	var sections []string
	if lines := strings.SplitAfter(short.Prompt, "\n"); len(lines) > 2 {
		sections = append(sections, strings.Join(lines[1:len(lines)-1], "")) // without the block's tags
	}
	for _, section := range []struct {
		kind  memory.FactKind
		title string
	}{
		{memory.FactRule, "Rules"}, {memory.FactProfile, "Facts"}, {memory.FactPreference, "Preferences"},
		{memory.FactGoal, "Goals"}, {memory.FactDecision, "Decisions"},
	} {
		if lines := byKind[section.kind]; len(lines) > 0 {
			sections = append(sections, "# "+section.title+"\n"+strings.Join(lines, ""))
		}
	}
	return cmp.Or(strings.Join(sections, "\n"), "Nothing is known about the user yet.\n"), nil
}

func describeFact(fact memory.Fact) string {
	from := "user"
	switch fact.Basis {
	case memory.BasisNoted:
		from = "agent's note"
	case memory.BasisInferred:
		from = "inferred"
	}
	if fact.Subject != "user" {
		from += " (" + quote(text.Clip(fact.Subject, handleChars+1)) + ")"
	}
	return fmt.Sprintf("- %s, %s: %s (%s)\n", fact.ValidFrom.Format(time.DateOnly), from, quote(fact.Standalone()), fact.ID)
}

// quote keeps stored text on its line, and out of any tag around the reply.
func quote(s string) string {
	b, _ := json.Marshal(s) // strings always marshal
	return string(b)
}
