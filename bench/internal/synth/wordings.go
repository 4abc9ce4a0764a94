package synth

const towns = "Leiden|Graz|Porto|Turku|Brno|Nantes|Cork|Bergen|Trieste|Gdansk"

var attributes = []attribute{
	{towns, "{I live in $v|Home for me is $v|I'm based in $v}{.|, near the old town.}", "{We finished the move to $v last weekend.|I've relocated to $v, boxes everywhere.|As of this week I live in $v.}",
		"{My old flatmate has just settled in $v.|I might spend a summer in $v some day.}", "{Which city is my home?|Where am I living these days?}"},
	{"Halden Freight|Quillon Labs|Marrow & Finch|Tessel Energy|Oakhollow Press", "{I work at $v.|My employer is $v.|I'm on the payroll at $v.}", "{I handed in my notice and started at $v.|First day at my new job with $v today!|I've switched jobs, I'm with $v now.}",
		"{A recruiter from $v keeps writing to me.|My neighbour works at $v.}", "{Which company pays my salary?|Who employs me?}"},
	{"Skoda|Volvo|Mazda|Renault|Subaru", "{I drive a $v.|My car is a $v{|, a bit battered}.}", "{Sold the old car and bought a $v.|I traded my car in for a $v.}",
		"{The hire car on holiday was a $v.|My uncle swears by his $v.}", "{What make is my vehicle?|What's parked in my garage?}"},
	{"760|815|940|1020|1185", "{My rent is $v a month.|I pay $v in rent.}", "{The landlord has changed my rent to $v.|New lease signed: the rent is $v from now on.}",
		"{A friend of mine pays $v in rent.|I saw a flat advertised at $v a month.}", "{How much does my flat cost me monthly?|What do I owe the landlord each month?}"},
	{"Pixel|iPhone|Fairphone|Galaxy|Xperia", "{My phone is the $v.|I use the $v as my phone.}", "{Dropped my phone in the sink, so I have the $v now.|I replaced my phone with the $v.}",
		"{I got my dad the $v for his birthday.|Is the $v any good as a phone?}", "{Which handset do I carry?|What mobile have I got?}"},
	{"Monday|Tuesday|Wednesday|Thursday|Saturday", "{My pottery class is on $v evenings.|I go to pottery every $v.}", "{Pottery has been moved to $v evenings.|My pottery class meets on $v from now on.}",
		"{The advanced pottery group, which I'm not in, meets on $v.|I also have choir on $v evenings.}", "{Which day do I do ceramics?|When in the week am I at the clay studio?}"},
	{"Okonkwo|Lindqvist|Baptiste|Haruna|Szabo", "{My manager is $v.|I report to $v.}", "{After the reshuffle I report to $v.|$v has taken over as my manager.}",
		"{$v manages the team next to mine.|I had lunch with $v from accounts.}", "{Who is my boss?|Who signs off my leave?}"},
	{"Neovim|Emacs|Zed|GoLand|Helix", "{I write all my code in $v.|My editor is $v.}", "{I've ditched my old editor for $v.|Switched to $v for all my coding.}",
		"{My teammate won't stop praising $v.|Maybe I'll try $v one day.}", "{Which tool do I program in?|What do I edit source files with?}"},
	{"10|20|25|40|50", "{I take $v mg of atorvastatin.|My atorvastatin dose is $v mg.}", "{The doctor changed my atorvastatin to $v mg.|I'm on $v mg of atorvastatin now.}",
		"{My mother takes $v mg of atorvastatin.|I also take $v mg of zinc.}", "{How strong are my cholesterol pills?|How much statin am I prescribed?}"},
	{"Ironworks|Pulse|Northside|Atlas|Kinetic", "{I train at the $v gym.|My gym is $v.}", "{Cancelled my gym membership and joined $v instead.|I've changed gyms, I go to $v now.}",
		"{A gym called $v has opened across town.|My cousin lifts at $v.}", "{Where do I work out?|Which fitness club am I a member of?}"},
	{"Rabobank|Monzo|Nordea|Santander|Triodos", "{I bank with $v.|My current account is at $v.}", "{I closed my account and moved everything to $v.|I no longer use my old bank, I'm with $v.}",
		"{Our club keeps its money at $v.|If fees go up I could move to $v.}", "{Where does my salary get paid in?|Which bank has my money?}"},
	{"tram|bicycle|bus|scooter|metro", "{I commute by $v.|I get to the office by $v.}", "{These days I commute by $v instead.|I've started going to the office by $v, no more of the old way.}",
		"{My partner commutes by $v.|On holiday we went everywhere by $v.}", "{How do I travel to work?|What's my daily transport?}"},
}

var details = []detail{
	{"tent|drill|projector|ladder|sewing machine", "{I lent $p my $v|$p went off with my $v}{ for a few weeks| after dinner}.", "{What did $p borrow?|Which of my things does $p still have?}", "borrowing things"},
	{"Biscuit|Pharaoh|Noodle|Admiral|Clementine", "$p {adopted|brought home} a {greyhound|beagle} and {went with|settled on} $v.", "{What is $p's dog called?|What's the name of $p's pet?}", "dog names"},
	{"ankle|wrist|collarbone|elbow|shoulder", "$p {came off a horse|slipped on the ice} and {fractured|cracked} the left $v.", "{What injury did $p have?|Which body part did $p hurt?}", "common injuries"},
	{"a telescope|a fountain pen|a teapot|a hammock|an atlas", "{I wrapped up $v for $p's fortieth|$p turned thirty and unwrapped $v from me}.", "{What present did I give $p?|What was my birthday gift to $p?}", "birthday presents"},
	{"Hungarian|Swahili|Korean|Welsh|Finnish", "$p {has been taking evening classes in|is cramming flashcards for} $v.", "{Which language is $p learning?|What does $p study?}", "learning a language"},
	{"cello|trombone|accordion|banjo|harp", "{We heard $p perform on the $v|$p gave a recital on the $v}{ at the town hall| in a church}.", "{Which instrument does $p play?|What kind of musician is $p?}", "musical instruments"},
	{"45|70|120|260|335", "{I covered $p's share of the cabin, $v euros|$p was short, so I chipped in $v euros}.", "{How much does $p owe me?|What is $p's debt to me?}", "money owed between friends"},
	{"Madeira|Tasmania|Hokkaido|Patagonia|Crete", "{$p sent a postcard from $v|$p is just back from $v}{, newly married| after the wedding}.", "{Where was $p's honeymoon?|Where did $p travel to?}", "honeymoon travel"},
}

const (
	mentions = "{Had a quick call with|Bumped into|Got a message from} $p{, nothing new| earlier, all fine|, we should catch up properly}."

	roles             = "sister|godfather|landlady|nephew|running partner|accountant|mentor|brother-in-law"
	firmSuffixes      = " Robotics| Textiles| Shipping| Analytics| Foods"
	introductions     = "My $r $p {came over for dinner|is visiting soon|rang this morning}.|{I spent the afternoon with|I owe a letter to} $p, my $r."
	employments       = "$p {got hired by|has joined|now works at} $f{.|, and seems pleased.}"
	locations         = "$f {has its only office in|is based in|runs everything from} $t."
	employerQuestions = "{Who employs my $r?|Which company is my $r with?}"
	townQuestions     = "{In which city is my $r's job?|What town does my $r go to for work?}"
)

var outings = []outing{
	{"Saffron Yard|Casa Brava|The Tin Ladle|Umami Hut|Chez Margot", "{Had dinner at $v tonight|We ate at $v today}{, lovely|, a bit pricey|}.", "{Which restaurant did I try in $m?|Where did I dine out in $m?}"},
	{"Raven Crag|Mount Ober|Skarn Ridge|Glen Tarrow|Pike Fell", "{Walked up $v today|Just got down from $v}{, legs are jelly|, what a view}.", "{Where did I hike in $m?|Which summit did I climb in $m?}"},
	{"The Salt Archive|Winter Ledger|A Map of Moths|Low Tide Hotel|The Ninth Orchard", "{Finished the novel $v today|Turned the last page of $v tonight}{, loved it|, not bad}.", "{Which book did I read in $m?|What was I reading in $m?}"},
	{"dishwasher|boiler|garage door|freezer|skylight", "{A technician fixed the $v today|Got the $v mended this morning}{, finally|, not cheap}.", "{What was repaired at home in $m?|What broke in $m?}"},
}

var preferences = []standing{
	{"{I get seasick on anything that floats|Boats make me queasy within minutes}, so {ferries and cruises are out|I stay on dry land}.", "{Plan a week of island hopping for me.|How should I get from Naples to Sicily?}", "island holidays"},
	{"{Bright screens give me a headache|White backgrounds hurt my eyes}, {I keep everything dark|I go for dark themes wherever I can}.", "{Help me set up my new code editor.|Which colour scheme should my dashboard have?}", "editor colour schemes"},
	{"I {haven't touched|gave up} meat {years ago|since school} and {don't miss it|don't intend to go back}.", "{What should I cook for Sunday lunch?|Suggest a main course for tonight.}", "Sunday lunch recipes"},
	{"{Crowds wear me out|Packed places make me anxious}; {I'd always pick somewhere quiet|give me an empty field over a festival}.", "{Any ideas for my birthday weekend?|Where should I spend New Year's Eve?}", "weekend celebrations"},
	{"I {only buy|stick to} second-hand clothes{, fast fashion appals me|; new ones feel wasteful}.", "{I need a winter coat, where do I look?|Where can I get an outfit for a wedding?}", "coats and outfits"},
	{"{Videos never stick with me|I zone out during lectures}, I {learn best from|much prefer} {books|written material} with exercises.", "{How should I get started with statistics?|Recommend a way to pick up Rust.}", "getting started with a new subject"},
	{"{Horror and gore ruin my sleep|I can't bear scary stories}, {comedies are more my thing|I like something light}.", "{Pick a film for Friday night.|What series should I start next?}", "films and series"},
	{"{My knees can't take running|Jumping and jogging wreck my knees}, so I {favour|stick with} low-impact {exercise|sports}.", "{Put together a plan to get me fit.|What's a good way for me to build stamina?}", "fitness plans"},
	{"I {refuse to pay for|am fed up with} subscriptions{, I'd rather buy a thing once|; one-off purchases only}.", "{Which photo editing program should I get?|Recommend a note-taking app.}", "apps and programs"},
	{"{Caffeine makes me jittery|Coffee sets my heart racing}, so I {steer clear of it|go without}.", "{What can I drink to get through the afternoon slump?|What should I order at the café?}", "afternoon drinks"},
	{"{Flying terrifies me|I swore off aeroplanes}, {I take the train however long it takes|rail is the only way I travel far}.", "{How do I get to the conference in Vienna?|Work out my journey to Lisbon.}", "conference journeys"},
	{"{I'm useless before ten|Mornings are not for me}, {my brain only wakes up after lunch|I do my best work late}.", "{When should I schedule the design review?|Find a good slot for my weekly one-to-one.}", "scheduling reviews"},
	{"{Anything with chilli in it is torture for me|I can't handle spicy food}{, mild is the way| at all}.", "{What should I try at the Sichuan place?|Choose a curry for me.}", "curry houses"},
	{"I {like|love} {bare rooms|empty shelves} and {hate|detest} {clutter|knick-knacks}.", "{How should I decorate the hallway?|Give me ideas for furnishing the study.}", "decorating a home"},
	{"{Losing money keeps me awake|I panic when markets dip}, so I {want|prefer} {safe, boring savings|guaranteed returns}.", "{What should I do with my bonus?|Where do I put a small inheritance?}", "spending a bonus"},
	{"{Lyrics distract me|I can't concentrate when someone is singing}, {instrumental is all I listen to|I go for instrumentals}.", "{Make me a playlist for deep work.|Which album should I put on while I write?}", "playlists and albums"},
	{"I {kill every plant that needs|forget about} watering{, only tough ones survive with me|, so hardy is best}.", "{What could I grow on the windowsill?|Suggest some greenery for my desk.}", "windowsill greenery"},
	{"{Competitive games stress me out|I dislike playing against friends}, {cooperative ones are much more fun|I enjoy teaming up instead}.", "{What should we bring to board game night?|Which video game should I buy?}", "game nights"},
	{"{Hot weather flattens me|I wilt above twenty-five degrees}; I{'m happiest in| much prefer} {the cold|a cool climate}.", "{Where should I go in August?|Pick a country for my sabbatical.}", "August destinations"},
	{"{Perfume gives me migraines|Strong scents make me ill}, so I {buy|choose} unscented everything.", "{Which laundry detergent should I get?|Recommend a moisturiser.}", "detergents and skin care"},
}

var rules = []standing{
	{"{I'm badly allergic to shellfish|Prawns and crab send me into anaphylaxis}{, I carry an injector|, it's serious}.", "{Where should we eat by the harbour?|Order me some tapas.}", "harbour restaurants"},
	{"{From now on|Going forward}, {give me|put} all measurements in metric{| units}.", "{How big a rug fits under a dining table?|How far is it from Boston to Albany?}", "rugs and road distances"},
	{"{Never|Please don't ever} {book|schedule} anything for me on {Fridays|a Friday}.", "{Find a time for the dentist next week.|When can the plumber come round?}", "appointments"},
	{"{Always|Make sure you always} {ask me|check with me} before {deleting|removing} any file.", "{Free up some space on my laptop.|Tidy my downloads folder.}", "laptop storage"},
	{"I use a wheelchair, so {step-free access is a must|stairs are not an option}.", "{Find me a hotel in Prague.|Which museum should I visit on Saturday?}", "hotels and museums"},
	{"{No emoji|Leave out the exclamation marks} in anything you write for me{, ever|, please}.", "{Draft a thank-you note to the team.|Write a post announcing our launch.}", "notes and announcements"},
}

var workflows = []workflow{
	{"{Time to ship|Please cut|Let's put out} {the next release|a new version} of the {app|library}.", "{How do I publish a new version?|What are the steps for a release?}",
		[]string{"run_tests", "bump_version", "update_changelog?", "build_artifacts", "tag_commit", "upload_package", "notify_team?"}},
	{"{I have receipts from the trip to claim|Please file my expenses|Can you get these costs reimbursed}{.| for me.}", "{How do I get money back for a work trip?|What is the process for claiming expenses?}",
		[]string{"collect_receipts", "convert_currency?", "fill_claim_form", "request_approval", "submit_claim"}},
	{"{A new colleague starts on Monday|We have a new hire joining}, {get them set up|please onboard them}.", "{How do we bring a new employee on board?|What are the steps when someone joins the team?}",
		[]string{"create_account", "assign_groups", "order_laptop?", "send_welcome_mail", "schedule_intro", "notify_team?"}},
	{"{The site is down|Customers are seeing errors|We have an outage}, {please investigate|can you look into it}.", "{How do I handle a production incident?|What are the steps when the service goes down?}",
		[]string{"acknowledge_alert", "fetch_logs", "check_recent_deploys", "roll_back?", "verify_health", "write_postmortem", "notify_team?"}},
	{"{It's the end of the month, bill the clients|Please send out this month's invoices|Invoicing time again}.", "{How do I charge customers for the month?|What's the routine for invoicing?}",
		[]string{"export_timesheets", "apply_discounts?", "generate_invoices", "review_totals", "email_clients"}},
}
