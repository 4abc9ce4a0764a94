package dates_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rem-rag/remrag/internal/each"
	"github.com/rem-rag/remrag/internal/reader/dates"
)

func TestDatesInOtherLanguages(t *testing.T) {
	wednesday := time.Date(2025, 5, 14, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		text      string
		direction int
		want      string // each phrase, its first day and its number of days
	}{
		{"Ayer fui al dentista", 0, "Ayer 2025-05-13 1"},
		{"que hice ayer", 0, "ayer 2025-05-13 1"},
		{"lo compré hace dos días", 0, "hace dos días 2025-05-12 1"},
		{"las fotos del mes pasado", 0, "mes pasado 2025-04-01 30"},
		{"nos casamos el 3 de marzo de 2021", 0, "3 de marzo de 2021 2021-03-03 1"},
		{"esta mañana salí a correr", 0, "esta mañana 2025-05-14 1"},
		{"salgo a correr por la mañana", 0, ""},
		{"mi hermano se llama Julio y es médico", 0, ""},
		{"Was habe ich im März gemacht?", -1, "März 2025-03-01 31"},
		{"ich war im marz bei meiner schwester", -1, "marz 2025-03-01 31"},
		{"Ich bin gestern umgezogen und wohne jetzt hier", 0, "gestern 2025-05-13 1"},
		{"Guten Morgen, wie geht es dir?", 0, ""},
		{"Hier j'ai vu ma sœur au marché", 0, "Hier 2025-05-13 1"},
		{"mudei de casa semana passada", 0, "semana passada 2025-05-05 7"},
		{"domani ho un colloquio di lavoro", 0, "domani 2025-05-15 1"},
		{"geçen ay taşındım", 0, "geçen ay 2025-04-01 30"},
		{"что я делал в марте?", -1, "марте 2025-03-01 31"},
		{"Вчера звонила Марта", 0, "Вчера 2025-05-13 1"},
		{"нашёл ключи среди книг", 0, ""},
		{"我上个月搬家了", 0, "上个月 2025-04-01 30"},
		{"我2024年3月5号入职，三天前辞职了", 0, "2024年3月5号 2024-03-05 1; 三天前 2025-05-11 1"},
		{"二十三天前", 0, ""},
		{"先週の月曜日に引っ越した", 0, "先週の月曜日 2025-05-12 1"},
		{"어제는 비가 왔고 지난달에 이사했어요", 0, "어제 2025-05-13 1; 지난달 2025-04-01 30"},
		{"पिछले महीने मैंने नौकरी बदली", 0, "पिछले महीने 2025-04-01 30"},
		{"कल क्या बात हुई थी?", -1, "कल 2025-05-13 1"},
		{"कल मेरी परीक्षा है", 0, ""},
		{"سافرت الأسبوع الماضي", 0, "الأسبوع الماضي 2025-05-05 7"},
		{"estuve en Lima last week, y ayer en Cusco", 0, "last week 2025-05-05 7; ayer 2025-05-13 1"},
		{"Mars is what Domingo wrote about", 0, ""},
		{"non sono mai stato in Grecia con la mia famiglia", 0, ""},
	} {
		got := strings.Join(each.Map(dates.FindToward(c.text, wednesday, c.direction), func(m dates.Mention) string {
			return fmt.Sprint(c.text[m.Start:m.End], " ", m.From.Format(time.DateOnly), " ", m.To.Sub(m.From).Hours()/24)
		}), "; ")
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.text, got, c.want)
		}
	}
}
