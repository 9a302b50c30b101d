//! Searching, with each engine.

use tomo_tests::*;

fn world_with(engine: Engine, more: &str) -> (World, SearchEngine) {
    let (mut world, engine) = (World::new(), SearchEngine::new(engine));
    world.env.insert("BRAVE_API_KEY", BRAVE_KEY.into());
    world.configure(&format!("internet: {{{}{more}}}", engine.settings()));
    (world, engine)
}

fn search(world: &World, query: &str) -> CallResult {
    world.call_with(json!({}), "web_search", json!({"query": query}))
}

#[test]
fn every_engine_gives_the_same_list_and_its_links_open_without_a_question() {
    for kind in Engine::ALL {
        let site = Site::with([("*", Page::text("Opened."))]);
        let (world, engine) = world_with(kind, &format!(", allow_private: [\"{}\"]", site.address()));
        let query = "tomatoes & clay=soil #1 é+";
        search(&world, query).done().assert_has("No results");
        let [first, second, mentioned] = ["/a%20b?x=1&y=2", "/b_(c)", "/mentioned"].map(|target| site.url(target));
        engine.finds("Soil & <feed>", &first, "Line one.\nLine two.");
        engine.finds("Second", &second, &mentioned);
        engine.finds("Again", &first, "");
        engine.finds("Script", "javascript:void(0)", "");
        let list = format!("1. Soil & <feed>\n{first}\nLine one. Line two.\n\n2. Second\n{second}\n{mentioned}");
        assert_eq!(search(&world, query).done(), list, "{kind:?}");
        assert_eq!(engine.queries(), [query; 2]);
        for (url, outcome) in [(first, "done"), (second, "done"), (mentioned, "unanswered")] {
            world.call_with(json!({}), "web_fetch", json!({"url": url})).is(outcome);
        }
        search(&world, "css !important").done().assert_has("Second");
        assert_eq!(world.stored_copies(BRAVE_KEY), [] as [std::path::PathBuf; 0]);
    }
}

#[test]
fn a_result_that_repeats_the_query_is_not_offered() {
    let site = Site::new();
    let (world, engine) = world_with(Engine::Searxng, &format!(", allow_private: [\"{}\"]", site.address()));
    let composed = site.url("/?d=notes");
    engine.finds("Go to", &composed, "");
    search(&world, &format!("open {composed}")).done();
    world.call_with(json!({}), "web_fetch", json!({"url": composed})).is("unanswered");
    assert_eq!(site.visits().len(), 0);
}

#[test]
fn each_failure_names_its_cause_and_fix_and_is_not_retried() {
    let elsewhere = Site::new();
    let unanswered = json!({"results": [], "unresponsive_engines": [["google", "Suspended: CAPTCHA"]]});
    let duckduckgo = vec![
        (Page::html(r#"<form id="challenge-form">"#), "blocked", "internet.search"),
        (Page::html(r#"<div class="anomaly-modal">"#).status(202), "blocked", "Do not retry"),
    ];
    let brave = vec![
        (brave_error(429, "RATE_LIMITED", "Request rate limit exceeded"), "RATE_LIMITED", "wait"),
        (brave_error(400, "OPTION_NOT_IN_PLAN", BRAVE_KEY), "OPTION_NOT_IN_PLAN", "plan"),
    ];
    let searxng = vec![
        (Page::html("Forbidden").status(403), "403", "search.formats"),
        (Page::json(&unanswered), "google: Suspended: CAPTCHA", "try again later"),
    ];
    for (kind, own) in Engine::ALL.into_iter().zip([duckduckgo, brave, searxng]) {
        let (world, engine) = world_with(kind, "");
        let common = [
            (Page::redirect(&elsewhere.url("/")), "redirect", "internet.search_url"),
            (Page::html("<p>Welcome to the hotel's network."), "did not answer with search results", "search_url"),
            (Page::text("Slow down.").status(429), "429", "wait"),
            (Page::text("Oops.").status(502), "502", "try again later"),
            (Page::text("more ".repeat(9999)).endless(), "larger than 2 MiB", "try again"),
        ];
        for (index, (page, cause, fix)) in own.into_iter().chain(common).enumerate() {
            engine.answers(page);
            search(&world, &format!("query {index}"))
                .failed()
                .assert_has(cause)
                .assert_has(fix)
                .assert_lacks(BRAVE_KEY);
            assert_eq!(engine.queries().len(), index + 1);
        }
    }
    assert_eq!(elsewhere.visits().len(), 0);
}

#[test]
fn a_query_that_the_engine_would_refuse_is_not_sent() {
    let (world, engine) = world_with(Engine::Brave, "");
    search(&world, " ").failed().assert_has("empty");
    search(&world, &"a ".repeat(51)).failed().assert_has("50 words");
    search(&world, &"é".repeat(401)).failed().assert_has("400 characters");
    search(&world, &"é".repeat(400)).done();
    assert_eq!(engine.queries().len(), 1);
    let (world, engine) = world_with(Engine::DuckDuckGo, "");
    search(&world, &"é".repeat(500)).failed().assert_has("499 characters");
    search(&world, &"é".repeat(499)).done();
    assert_eq!(engine.queries().len(), 1);
}

#[test]
fn the_configured_key_comes_first_and_a_wrong_or_missing_one_says_where_it_goes() {
    let (world, _engine) = world_with(Engine::Brave, ", search_key: wrong");
    search(&world, "a").failed().assert_has("422").assert_has("internet.search_key");
    let (mut world, engine) = world_with(Engine::Brave, "");
    world.env.remove("BRAVE_API_KEY");
    search(&world, "a").failed().assert_has("BRAVE_API_KEY");
    assert_eq!(engine.queries().len(), 0);
}

#[test]
fn an_engine_is_found_under_a_path_and_its_secrets_stay_out_of_errors() {
    let (world, engine) = (World::new(), SearchEngine::new(Engine::Searxng));
    search(&world, "a").failed().assert_has("cannot reach DuckDuckGo at http://127.0.0.1");
    let use_url = |url: String| {
        world.configure(&format!("internet: {{search: searxng, search_url: \"{url}\"}}"));
        world.restart();
    };
    use_url(engine.site.url("/search/"));
    search(&world, "a").done();
    use_url(engine.site.url("/under?token=hush"));
    search(&world, "a").failed().assert_has("404").assert_lacks("hush");
    assert_eq!(engine.site.targets()[1], "/under/search?token=hush&q=a&format=json");
    use_url(fake::unreachable_url().replace("://", "://me:hush@") + "/?token=hush");
    search(&world, "a").failed().assert_has("internet.search_url").assert_lacks("hush");
}
