package synth

import (
	"strconv"
	"strings"

	"github.com/rem-rag/remrag/memory"
)

// A topic is what a session's idle questions are about.
type topic struct{ things, qualities string }

var topics = []topic{
	{"a sourdough starter|a cast-iron pan|puff pastry|a pressure cooker|fermented cabbage|risotto|a chef's knife|meringue", "temperature|texture|moisture|resting time|acidity|weight"},
	{"a hash table|a message queue|a load balancer|a garbage collector|a B-tree|a bloom filter|a write-ahead log|a thread pool", "latency|throughput|memory use|contention|failure rate|warm-up time"},
	{"a tomato seedling|a compost heap|a lemon tree|a raised bed|a lawn|a rain barrel|a hedge|an orchid", "drainage|sunlight|soil acidity|spacing|frost risk|growth rate"},
	{"an index fund|a mortgage|a pension pot|a government bond|an emergency fund|a credit score|an annuity|a tax return", "yield|risk|yearly cost|liquidity|term|volatility"},
	{"a neutron star|a comet|a solar eclipse|a radio telescope|a gas giant|a lunar crater|a space probe|a nebula", "mass|brightness|distance|orbit|age|spectrum"},
	{"a Roman aqueduct|a medieval guild|the printing press|a Viking longship|the Silk Road|a steam engine|a city wall|a trade treaty", "cost|reach|lifespan|upkeep|influence|labour force"},
	{"a bicycle chain|a brake pad|a heat pump|a circuit breaker|a leaking tap|a roof gutter|a door hinge|a water boiler", "wear|noise|pressure|alignment|service interval|efficiency"},
	{"a sonnet|a cover letter|a short story|a wedding toast|a press release|a screenplay|a book review|a grant proposal", "length|tone|structure|pacing|clarity|opening"},
	{"a minor chord|a drum loop|a string quartet|a studio microphone|a bass line|a vinyl record|a choir|a synthesizer", "pitch|tempo|resonance|dynamics|tuning|balance"},
	{"a coral reef|a wolf pack|a glacier|a peat bog|a river delta|a bee colony|a volcano|a monsoon", "size|diversity|seasonal rhythm|resilience|depth|decline"},
	{"a marathon plan|a tennis serve|a rowing stroke|a deadlift|a chess opening|a climbing knot|a penalty kick|a swimming turn", "timing|accuracy|effort|recovery|consistency|difficulty"},
	{"a wide-angle lens|a long exposure|a watercolour wash|a charcoal sketch|a clay glaze|a woodcut|a portrait|a colour palette", "contrast|sharpness|composition|drying time|grain|saturation"},
}

const (
	idleQuestions = "{What determines|What affects|How do people measure|Why does anyone care about|Can you explain} the $q of $a?" +
		"|How does $a compare with $b {in|for|when it comes to} $q?" +
		"|{Give me|Write|Draft} $n words on $a{ and its $q|, for beginners|, with an example}." +
		"|Is it true that $a {needs|has|shows} {more|less} $q than $b?" +
		"|$p {says|claims|read somewhere} that the $q of $a {doubled|is overrated|hardly matters|fell by a third}. {Is that right|Any truth in it|Thoughts}?" +
		"|I{'m reading an article| saw a video| heard a podcast} about $a and {got lost at|didn't follow} the part on $q. {Could you go over it|What was the point}?"
	idleSentences = "The $q of $a {depends mostly on|is tied to|tends to follow|is often confused with} {its|the overall} $r." +
		"|{In practice|As a rule|In most cases|Historically}, $a {beats|trails|roughly matches} $b on $q{ by a wide margin| by a little|, though not on $r}." +
		"|{One survey|A textbook example|An often quoted estimate|A recent review} {covers|rests on|compares} $n cases of $a." +
		"|{Beginners|Specialists|Most guides|Older sources} {overlook|stress|disagree about|start from} $q{, and that shapes their advice on $b| when they discuss $b| more than $r}." +
		"|It {helps|pays|is worthwhile} to {note|check|compare|write down} the $r {before|while|after} {studying|judging|changing} $a." +
		"|A {common|frequent|costly} {mistake|shortcut|assumption} is to treat $q and $r as {the same thing|independent|fixed}."
	greetings = "Morning!|Hi again|Hey, you there?|Good evening|Hello hello|Back again, got a minute?"
	welcomes  = "Hello! What can I do for you?|Hi, good to see you.|Here and ready. What's on your mind?"
	chatter   = "ok thanks|cool|haha fair|Got it, cheers|makes sense|hmm, interesting|brb|Nice one|right, ok"
	closings  = "Any time.|Glad it helped.|Happy to go deeper if you like.|Of course."
	asides    = "{Ugh,|Wow,|So} {the printer jammed|it's pouring outside|the lift is broken|the bus was late|the queue was endless} {again|today|this morning}." +
		"|$p {sent|forwarded|posted} {a meme|a long thread|a photo|a quiz} about $a, {pretty funny|no idea why|worth a look}." +
		"|{Just|Finally} {cleared|skimmed|archived} $n {emails|notifications|old photos}."
	systemPrompt = "You are a helpful assistant. Be accurate and friendly."

	acknowledgements = "Noted.|Thanks for telling me.|Understood, I'll bear that in mind.|Good to know.|I see. Anything else on your mind?|All right, that makes sense."
	lureQuestions    = "{For a quiz I'm writing|For an article|Out of curiosity|For a colleague's slides}: what do {most people|reviewers|the guides} recommend when it comes to $s?" +
		"|What are {the current trends|some common myths|the usual tips} about $s?"
	lureReplies = "{There is plenty of advice about|People often ask for recommendations on|Opinions differ on} $s. {A good option|The best choice|What I would suggest} depends on {budget and taste|time and place|who it is for}, so {compare a few|read some reviews|start small} before you {choose|decide|commit}."

	toolResults  = "ok ($n ms)|done, exit status 0, job $n|completed: reference $n|status=200 elapsed=$nms"
	toolFailures = "error: timed out after $n ms|failed with exit status 1, job $n"
)

// Each user is asked offTopicAsked of these requests, which touch on no plot and no topic of the noise.
const (
	offTopicAsked    = 4
	offTopicRequests = "What is 17 times 23?|Write a Python function that reverses a string.|Balance this equation: Fe + O2 -> Fe2O3" +
		"|What is the plural of octopus?|Explain the difference between affect and effect.|Prove that the square root of two is irrational." +
		"|Give me a regex that matches a hex number.|Who was Anubis in Egyptian myth?|How many feet are in a mile?|Why do onions make people cry?" +
		"|Sort these alphabetically: walrus, anvil, marble|What does the idiom 'a red herring' mean?"
)

func (w *writer) number() string { return strconv.Itoa(20 + w.IntN(960)) }

func (w *writer) topicSlots() []string {
	t := w.topic
	return []string{"$a", w.pick(t.things), "$b", w.pick(t.things), "$q", w.pick(t.qualities), "$r", w.pick(t.qualities),
		"$n", w.number(), "$p", w.say(passerbyPattern)}
}

// noise is an exchange that no question is about.
func (w *writer) noise(opening bool) []*turn {
	switch roll := w.IntN(10); {
	case opening && roll < 2:
		return []*turn{{role: memory.RoleSystem, text: systemPrompt}}
	case opening && roll < 6:
		return []*turn{w.byUser(greetings), w.byAssistant(welcomes)}
	case roll == 6:
		return []*turn{w.byUser(chatter), w.byAssistant(closings)}
	case roll == 7:
		return []*turn{w.byUser(asides, w.topicSlots()...), w.byAssistant(acknowledgements)}
	}
	slots := w.topicSlots()
	question := w.byUser(idleQuestions, slots...)
	sentences := make([]string, 1+w.IntN(5))
	for i := range sentences {
		sentences[i], slots = w.say(idleSentences, slots...), w.topicSlots()
	}
	return []*turn{question, {role: memory.RoleAssistant, text: strings.Join(sentences, " ")}}
}
