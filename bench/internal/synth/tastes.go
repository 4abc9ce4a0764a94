package synth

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
