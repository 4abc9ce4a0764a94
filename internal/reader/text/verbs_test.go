package text

import (
	"strings"
	"testing"
)

func TestBaseVerb(t *testing.T) {
	for pair := range strings.FieldsSeq(`had:have was:be ran:run goes:go running:run stopped:stop added:add cancelled:cancel installed:install
		married:marry dies:die tries:try fixes:fix uses:use passes:pass pass:pass focus:focus need:need bring:bring seeing:see
		moved:move raised:raise enabled:enable migrated:migrate created:create treated:treat merged:merge changed:change pinged:ping
		configured:configure repaired:repair acquired:acquire deleted:delete restored:restore opened:open visited:visit deployed:deploy
		typed:type hoping:hope failed:fail booked:book loaded:load upgraded:upgrade issued:issue monitored:monitor pulled:pull`) {
		if word, want, _ := strings.Cut(pair, ":"); BaseVerb(word) != want {
			t.Errorf("%s gives %s, want %s", word, BaseVerb(word), want)
		}
	}
}
