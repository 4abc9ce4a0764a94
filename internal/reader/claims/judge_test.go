package claims

import (
	"strings"
	"testing"

	"github.com/rem-rag/remrag/internal/model/embed"
	"github.com/rem-rag/remrag/internal/model/embed/embedtest"
	"github.com/rem-rag/remrag/internal/model/vec"
	"github.com/rem-rag/remrag/memory"
)

// Each line is an earlier statement, a sign and a later one: > replaces,
// = restates, + leaves it true. None is among the pairs that the model is fitted to.
const clearPairs = `
I live in Tartu. > I've moved to Ghent.
I live in Quebec. > I live in Lyon now.
I live in Dundee > We relocated to Bath last week.
My home is in Graz. > I moved to Basel.
My rent is 840 > My rent is 890
My salary is 61,000. > My salary is 66,000.
My commute is 40 minutes. > My commute is 15 minutes.
I pay 30 a month for water. > I pay 38 a month for water.
I weigh 91 kg. > I weigh 87 kg.
I work at Acme. > I work at Globex now.
I work for Initech. > I've started a new job at Hooli.
I drive a Saab. > I drive a Kia now.
My dentist is Dr Aho. > My dentist is Dr Berg.
My favourite band is Low. > My favourite band is Slint.
I keep bees. > I no longer keep bees.
I like liquorice. > I don't like liquorice any more.
I play the harp. > I've given up the harp.
Use npm > Use pnpm
Our lowest supported Java version is 11. > The lowest supported Java version went up to 17.
I prefer dark mode for all UI work > I prefer light mode for all UI work
The launch is on Tuesday. > The launch has moved to Friday.
I'm allergic to kiwi. > I'm no longer allergic to kiwi.
I'm allergic to kiwi. > It turns out I'm not allergic to kiwi.
I'm left-handed = I'm left-handed
I'm left-handed. = I am left handed!
I live in Tartu. = I still live in Tartu.
I've moved to Ghent. = I live in Ghent.
My boat is called Petrel. = As I said, my boat is called Petrel.
I've moved to Ghent. + I also coach rowing in Bruges.
I live in Tartu. + I also coach rowing in Bruges.
I live in Tartu. + My sister moved to Riga.
I live in Tartu. + I used to live in Riga.
I live in Tartu. + I'm in Riga for the weekend.
I live in Tartu. + I work in Elva.
I play oboe + I play chess
I play tennis. + I play the banjo.
I speak Finnish. + I speak Hungarian.
I like figs. + I like plums.
I have a parrot. + I have a tortoise.
I collect maps. + I collect fossils.
I teach yoga. + I teach swimming too.
I keep bees. + My bees swarmed yesterday.
My maths tutor is Mr Aho. + My piano tutor is now Ms Berg.
We deploy with Ansible. + At my last company we deployed with Chef.
My rent is 840 + My phone bill is 25
My dentist is Marin. + My landlord is Marina.
Locker 31 holds my skis. + Locker 37 holds my tent.
Note 12: water the ferns + Note 13: water the ferns
My kiln fires at cone 6 + Note 497: check the cone
My plant number 4 is a fern. + My plant number 5 is a cactus.
I'm allergic to kiwi. + I'm allergic to mango now.
I'm allergic to kiwi. + I'm not allergic to mango.
I'm allergic to kiwi. + I don't like kiwi.
I'm allergic to peanuts. + I stopped buying peanuts.
I'm allergic to peanuts. + I never eat peanuts.
I'm allergic to peanuts. + My son is no longer allergic to peanuts.
I use a wheelchair. + I sold my old wheelchair.
I don't like tripe. + I don't like eel.
Never book night flights. + Never book hostels.
`

func TestClearPairs(t *testing.T) {
	t.Run("by words", func(t *testing.T) { checkPairs(t, nil, nil) })
	t.Run("with vectors", func(t *testing.T) { checkPairs(t, embedtest.Local(t), nil) })
	t.Run("with the reader", func(t *testing.T) { checkPairs(t, embedtest.Local(t), embedtest.Local(t)) })
}

func checkPairs(t *testing.T, embedder memory.Embedder, reader embed.PairReader) {
	for line := range strings.Lines(strings.TrimSpace(clearPairs)) {
		at := strings.IndexAny(line, ">=+")
		texts := []string{strings.TrimSpace(line[:at]), strings.TrimSpace(line[at+1:])}
		var cosine float32
		if embedder != nil {
			vectors, err := embedder.EmbedDocuments(t.Context(), texts)
			if err != nil {
				t.Fatal(err)
			}
			cosine = vec.Cosine(vec.Quantize(vectors[0]), vec.Quantize(vectors[1]))
		}
		var got Verdict
		for _, a := range Extract(memory.Message{Text: texts[0]}) {
			for _, b := range Extract(memory.Message{Text: texts[1]}) {
				old, later := Prepare(a, "", embedder != nil), Prepare(b, "", embedder != nil)
				if reader == nil {
					got = Judge(&old, &later, cosine)
					continue
				}
				var lead Lead
				if got, lead = Screen(&old, &later, cosine); lead.Promise > 0 {
					odds, err := reader.ReadPairs(t.Context(), [][2]string{{a.Text, b.Text}})
					if err != nil {
						t.Fatal(err)
					}
					got = lead.Verdict(odds[0])
				}
			}
		}
		if sign := "++>!="[got.Relation]; sign != line[at] {
			t.Errorf("%s: got %c %+v", strings.TrimSpace(line), sign, got)
		}
	}
}

func TestAWeakReplacementIsADoubtInACrowd(t *testing.T) {
	weak := Verdict{Relation: Replaces, Crowd: crowd(0.6, 0.7, 0.35)}
	strong := Verdict{Relation: Replaces, Crowd: crowd(0.99, 0.9, 0.35)}
	if weak.Among(smallCrowd).Relation != Replaces || weak.Among(1000).Relation != Doubts || strong.Among(100_000).Relation != Replaces {
		t.Errorf("weak holds among %d claims and strong among %d", weak.Crowd, strong.Crowd)
	}
}

func BenchmarkExtract(b *testing.B) {
	m := memory.Message{Text: "By the way, I've moved to Ghent and I work nights now. Can you suggest a gym that opens early?"}
	for b.Loop() {
		Extract(m)
	}
}
