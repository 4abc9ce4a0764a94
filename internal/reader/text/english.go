package text

import (
	"strings"
	"sync"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// Stem reduces a word from [EachWord] to its English stem. Irregular forms go to
// the stem of their base, so "bought" meets "buying". Other scripts are unchanged.
func Stem(word string) string {
	if base, ok := irregularForms()[word]; ok {
		word = base
	}
	if len(word) < 3 || word[len(word)-1] < 'a' || word[len(word)-1] > 'z' {
		return word
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

// IsStopword reports whether a lower-case word, or its stem, is an English
// function word.
func IsStopword(word string) bool { return stopwords()[word] }

var stopwords = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`a about above after again against all also am an and any are arent as at
		be because been before being below between both but by can cannot cant could couldnt
		did didnt do does doesnt doing done dont down during each few for from further had hadnt has hasnt have havent having
		he her here hers herself him himself his how i if in into is isnt it its itself just me might more most must my myself
		no nor not of off on once only or other our ours ourselves out over own same shall she should shouldnt so some such
		than that the their theirs them themselves then there these they this those through to too under until up us
		very was wasnt we were werent what when where which while who whom whose why will with wont would wouldnt
		you your yours yourself yourselves im ive youre youve hes shes theyre theyve weve thats theres whats wheres whos hows`) {
		set[word], set[Stem(word)] = true, true
	}
	return set
})

// irregularForms leaves out forms that are common words themselves, such as
// "left", "rose" and "bit".
var irregularForms = sync.OnceValue(func() map[string]string {
	forms := map[string]string{}
	for entry := range strings.FieldsSeq(`become:became begin:began,begun bite:bitten blow:blew,blown break:broke,broken
		bring:brought build:built burn:burnt buy:bought catch:caught choose:chose,chosen come:came deal:dealt dig:dug
		do:does,did,done draw:drew,drawn dream:dreamt drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen
		feed:fed feel:felt fight:fought find:found fly:flew,flown forget:forgot,forgotten forgive:forgave,forgiven
		freeze:froze,frozen get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard
		hide:hid,hidden hold:held keep:kept know:knew,known lead:led learn:learnt lend:lent lose:lost make:made
		mean:meant meet:met pay:paid ride:rode,ridden run:ran say:said see:saw,seen seek:sought sell:sold send:sent
		shake:shook,shaken show:shown sing:sang,sung sink:sank,sunk sit:sat sleep:slept speak:spoke,spoken spend:spent
		stand:stood steal:stole,stolen stick:stuck swim:swam,swum take:took,taken teach:taught tear:tore,torn tell:told
		think:thought throw:threw,thrown understand:understood wake:woke,woken wear:wore,worn win:won write:wrote,written
		child:children man:men woman:women foot:feet tooth:teeth mouse:mice wife:wives knife:knives shelf:shelves
		allergy:allergic favorite:favourite,favourites color:colour,colours neighbor:neighbour,neighbours
		theater:theatre center:centre`) {
		base, list, _ := strings.Cut(entry, ":")
		for form := range strings.SplitSeq(list, ",") {
			forms[form] = base
		}
	}
	return forms
})
