package encode

import (
	"strings"
	"sync"
)

// A class is the part that a word can play. Any word that is not listed is a noun.
type class uint8

const (
	noun class = iota
	determiner
	possessive // "my"
	pronoun
	be
	auxiliary // "have" and "do", which are also verbs
	modal
	negation
	preposition
	conjunction // begins a clause
	question    // "who"
	adverb
	greeting
	apostropheS
	punctuation
	when // part of a date
)

var classes = sync.OnceValue(func() map[string]class {
	all := map[string]class{}
	for c, words := range map[class]string{
		determiner: `a an the some any another each every both several many few much no all such more most other these those`,
		possessive: `my our your his her their its`,
		pronoun: `i we you he she they it me us him them this there myself ourselves yourself himself herself themselves itself
			something anything nothing everything someone anyone everyone nobody somebody anybody everybody mine yours ones`,
		be:          `am is are was were be been being 'm 're`,
		auxiliary:   `have has had 've do does did`,
		modal:       `will 'll would 'd can cannot could should shall may might must gonna`,
		negation:    `not n't never`,
		preposition: `in on at to for from with of about by into onto near as over under through without around across behind against between during up out off down towards inside outside via than`,
		conjunction: `and but or so because cause although though while whereas if unless suppose supposing imagine then that since after before until whether`,
		question:    `what who whom whose which where when why how`,
		adverb: `also just still already always often sometimes usually really very too quite rather now here again even only ever
			once soon later first next finally maybe perhaps please anyway however instead together yet almost pretty well
			currently recently actually totally definitely probably absolutely honestly lately simply mostly generally typically
			especially basically completely certainly eventually hopefully luckily unfortunately apparently personally truly
			successfully normally regularly highly severely officially originally previously longer anymore away back kinda btw`,
		greeting: `hi hey hello thanks thank thx ta ok okay yes yeah yep yup nope nah oh ah wow cool great nice awesome sure sorry bye
			goodbye cheers congrats congratulations lol haha hmm um woah whoa good glad amazing perfect alright welcome morning evening`,
	} {
		for word := range strings.FieldsSeq(words) {
			all[word] = c
		}
	}
	return all
})

// A form is how a verb is inflected.
type form uint8

const (
	notVerb form = iota
	base
	third // "lives"
	past  // "lived", "seen"
	gerund
)

type verbForm struct {
	base string
	form form
}

// verbs holds common verbs with their irregular pasts. Others are known by
// where they stand.
var verbs = sync.OnceValue(func() map[string]verbForm {
	all := map[string]verbForm{}
	for entry := range strings.FieldsSeq(`accept add admire adopt adore agree aim allow answer apply approve arrange arrive ask attend avoid
		bake become:became begin:began,begun believe belong book borrow break:broke,broken bring:brought build:built buy:bought
		call cancel care carry catch:caught celebrate change check choose:chose,chosen clean climb clone close coach collect come:came
		commit compare compile complete configure confirm contain continue cook copy cost crash create cut dance date decide delete
		deliver depend deploy describe design detest develop die discover discuss dislike divorce do:did,done donate download draft
		draw:drew,drawn dream:dreamt drink:drank,drunk drive:drove,driven drop earn eat:ate,eaten edit email employ enable engage enjoy excite explain
		explore export fail fall:fell,fallen favor favour feed:fed feel:felt fetch file fill find:found finish fix fly:flew,flown follow
		forget:forgot,forgotten generate get:got,gotten give:gave,given go:went,gone graduate grow:grew,grown guess handle happen hate
		have:had hear:heard help hike hire hit hold:held hope host hurt import improve include install intend introduce invite issue
		join keep:kept know:knew,known launch lead:led learn:learnt leave:left lend:lent let like lint list listen live load loathe look
		lose:lost love maintain make:made manage marry mean:meant meet:met mention merge migrate miss move name need note notice notify
		offer open order organise organize own paint pass pay:paid pick plan plant play post practice practise prefer prepare print
		promise provide publish pull push put quit raise reach read receive recommend refund release relocate remember remind remove
		rename rent repair replace reply report require reserve reset restart restore retire return review ride:rode,ridden run:ran save
		say:said schedule search see:saw,seen seem select sell:sold send:sent serve set share ship show:shown sign sing:sang,sung sit:sat
		sleep:slept sound speak:spoke,spoken spend:spent stand:stood start stay stop store struggle study submit succeed suggest
		summarise summarize supervise support swim:swam,swum switch tag take:took,taken talk teach:taught tell:told test think:thought
		train translate travel treat try turn understand:understood update upgrade upload use validate verify visit volunteer wait
		wake:woke,woken walk want wash watch wear:wore,worn wed win:won wish wonder work worry write:wrote,written`) {
		verb, pasts, _ := strings.Cut(entry, ":")
		all[verb] = verbForm{verb, base}
		for word := range strings.FieldsFuncSeq(pasts, func(r rune) bool { return r == ',' }) {
			all[word] = verbForm{verb, past}
		}
	}
	all["founded"] = verbForm{"found", past}
	all["has"] = verbForm{"have", third}
	return all
})

// inflect takes a lower-case word as a verb. known says whether it is a listed one.
func inflect(word string) (v verbForm, known bool) {
	if v, ok := verbs()[word]; ok {
		return v, true
	}
	var stem string
	switch n := len(word); {
	case n > 4 && strings.HasSuffix(word, "ing"):
		stem, v.form = word[:n-3], gerund
	case n > 3 && strings.HasSuffix(word, "ed") && !strings.HasSuffix(word, "eed") || word == "agreed":
		stem, v.form = word[:n-2], past
	case n > 3 && word[n-1] == 's' && !strings.ContainsRune("sui", rune(word[n-2])):
		v = verbForm{singular(word), third}
		if word == "goes" || word == "does" {
			v.base = word[:n-2]
		}
		return v, verbs()[v.base].form == base
	default:
		return verbForm{word, base}, false
	}
	last := len(stem) - 1
	guess := stem
	switch {
	case stem[last] == 'i' && v.form == past:
		guess = stem[:last] + "y"
	case stem[last] == stem[last-1] && !strings.ContainsRune("lsfz", rune(stem[last])):
		guess = stem[:last]
	case strings.ContainsRune("vzcu", rune(stem[last])), oneOf(stem[last-1:], "bl pl tl dl kl dg rg"),
		last > 1 && !strings.ContainsRune("aeio", rune(stem[last-2])) && oneOf(stem[last-1:], "at is ir ur in id ud os as ak ag ut un"):
		guess = stem + "e"
	}
	for _, candidate := range [...]string{stem, stem + "e", guess, stem[:last]} {
		if verbs()[candidate].form == base && (len(candidate) >= len(stem) || stem[last] == stem[last-1]) {
			return verbForm{candidate, v.form}, true
		}
	}
	return verbForm{guess, v.form}, false
}

func singular(word string) string {
	switch n := len(word); {
	case n < 4 || word[n-1] != 's' || strings.ContainsRune("sui", rune(word[n-2])):
		return word
	case n > 4 && strings.HasSuffix(word, "ies"):
		return word[:n-3] + "y"
	case strings.HasSuffix(word, "shes"), strings.HasSuffix(word, "ches"), strings.HasSuffix(word, "xes"), strings.HasSuffix(word, "sses"):
		return word[:n-2]
	default:
		return word[:n-1]
	}
}

// oneOf reports whether word is in a list with spaces between its words.
func oneOf(word, list string) bool {
	for at := 0; word != ""; {
		n := strings.Index(list[at:], word)
		if n < 0 {
			break
		}
		start, end := at+n, at+n+len(word)
		if (start == 0 || list[start-1] <= ' ') && (end == len(list) || list[end] <= ' ') {
			return true
		}
		at = start + 1
	}
	return false
}
