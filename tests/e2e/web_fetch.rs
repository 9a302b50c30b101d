//! Fetching: what the model reads of a page, and what the page's server learns.

use std::io::Write;

use tomo_tests::*;

fn world_and_site() -> (World, Site) {
    let (world, site) = (World::new(), Site::new());
    world.configure(&site.allowed());
    (world, site)
}

/// Has the model fetch an address that the person typed.
fn fetch(world: &World, url: &str) -> CallResult {
    world.call_with(json!({"text": format!("Read {url} please.")}), "web_fetch", json!({"url": url}))
}

/// What the model is told of each page in turn.
fn reader() -> impl Fn(Page) -> CallResult {
    let (world, site) = world_and_site();
    move |page| fetch(&world, &site.page("/page", page))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn an_article_comes_as_markdown_without_what_surrounds_or_hides_in_it() {
    let (world, site) = world_and_site();
    let prose = "<p>Tomatoes want sun, water, and a stake, and they repay all three within a season.</p>".repeat(12);
    let html = format!(
        r##"<!doctype html><title>Growing tomatoes</title><style>p {{ color: UNSEEN }}</style>
        <nav><a href="/login">Sign in</a></nav>
        <article><h1>Growing tomatoes</h1>{prose}<h2>Soil and feed</h2>
        <p>See <a href="../soil_(clay)?a=1&amp;b=2" title="UNSEEN">the <b>soil</b> page</a>, <a href="#top">the top</a>
        or <a href="javascript:UNSEEN">this</a>.<img src="/UNSEEN.png" alt="UNSEEN"><!-- UNSEEN -->&#xe0041;</p>
        <pre><code class="language-rust">let a = b &lt; c;
 indented();</code></pre>
        <table><tr><th>Kind</th><th>Days</th></tr><tr><td>Roma</td><td>75</td></tr></table>
        <p>From https://a.test/~me/a_b?c=1&amp;d=2 too.</p><ul><li>Water<ol start="3"><li>Daily</li></ol></li></ul>
        <script>UNSEEN</script><p hidden>UNSEEN</p><p style="color: red; DISPLAY: none">UNSEEN</p>
        <div aria-hidden="true"><p>UNSEEN</p></div><template>UNSEEN</template><noscript>UNSEEN</noscript>
        </article><footer>All rights reserved</footer>"##
    );
    let text = fetch(&world, &site.page("/guides/a/tomatoes", Page::html(html))).done();
    assert!(text.starts_with("## Growing tomatoes\n\nTomatoes want sun"), "{text}");
    text.assert_has("## Soil and feed")
        .assert_has(&format!("[the **soil** page](<{}>), the top or this.\n", site.url("/guides/soil_(clay)?a=1&b=2")))
        .assert_has("```rust\nlet a = b < c;\n indented();\n```")
        .assert_has("From https://a.test/~me/a_b?c=1&d=2 too.")
        .assert_has("| Roma | 75 |")
        .assert_has("- Water\n")
        .assert_has("3. Daily");
    text.assert_lacks("UNSEEN").assert_lacks("Sign in").assert_lacks("All rights");
    assert_eq!(site.targets(), ["/guides/a/tomatoes"]);
}

#[test]
fn an_index_keeps_all_of_its_entries() {
    let entries: String =
        (0..150).map(|n| format!(r#"<li><a href="fn.item_{n}.html">function {n}</a></li>"#)).collect();
    let about = "<p>This crate, like many, has functions, and they are listed below in order.</p>".repeat(8);
    let html = format!(
        r#"<base href="https://docs.test/x/"><div>{about}</div><div><ul>{entries}</ul></div>
        <table><tr><td>plain</td><td>cells</td></tr></table>"#
    );
    let text = reader()(Page::html(html)).done();
    (0..150).for_each(|n| _ = text.assert_has(&format!("- [function {n}](https://docs.test/x/fn.item_{n}.html)")));
    text.assert_has("plain | cells");
}

#[test]
fn text_comes_as_it_is_in_any_character_set_or_packing() {
    let read = reader();
    let source = "# A <b>title</b>\n\n  {\"snake_case\": \"é\"}\n";
    for kind in ["text/plain", "text/markdown", "application/json", "application/octet-stream"] {
        assert_eq!(read(Page::new(kind, source)).done(), source);
    }
    // One stored block of five bytes, and the last block.
    let brotli = b"\x40\x00\x10caf\xc3\xa9\x03";
    for page in [
        Page::new("text/plain; charset=\"ISO-8859-1\"", b"caf\xe9"),
        Page::new("text/html", b"<meta charset='windows-1252'><p>caf\xe9"),
        Page::new("text/html", b"<META http-equiv=Content-Type content=\"text/html; charset=latin1\"><p>caf\xe9"),
        Page::new("text/plain", b"\xff\xfec\0a\0f\0\xe9\0"),
        Page::untyped("<!DOCTYPE html><p>café"),
        Page::text(gzip("café".as_bytes())).header("content-encoding", "gzip"),
        Page::text(brotli).header("content-encoding", "br"),
    ] {
        assert_eq!(read(page).done(), "café");
    }
}

#[test]
fn what_is_not_text_or_not_there_is_a_clear_error() {
    let read = reader();
    for (page, cause) in [
        (Page::new("image/png", "x").endless(), "image/png, not text"),
        (Page::new("application/pdf", "%PDF-1.7"), "application/pdf, not text"),
        (Page::text(b"\x7fELF\0\0"), "binary"),
        (Page::text("not packed").header("content-encoding", "gzip"), "damaged"),
        (Page::text("x").header("content-encoding", "zstd"), "zstd"),
        (Page::text(b"\x11\x1e").header("content-encoding", "br"), "cannot be read"),
        (Page::html("<h1>Gone fishing</h1><script>x</script>").status(404), "HTTP 404 Not Found\n## Gone fishing"),
        (Page::text("busy ".repeat(999)).status(503).endless(), "HTTP 503 Service Unavailable\nbusy busy"),
        (Page::untyped("").status(302), "HTTP 302"),
        (Page::redirect("http://["), "not a usable address"),
    ] {
        assert!(read(page).failed().assert_has(cause).len() < 1000);
    }
    read(Page::html("<script>render()</script>")).done().assert_has("may need scripts");
    read(Page::text("The start").cut()).done().assert_has("The start").assert_has("the connection broke");
}

#[test]
fn a_huge_endless_or_tangled_page_gives_a_bounded_result() {
    let read = reader();
    let reopened: String = (0..300).map(|n| format!("<b id={n}>")).collect();
    for (page, note) in [
        (Page::text("more ".repeat(9999)).endless(), "larger than 8 MiB"),
        (Page::text(gzip(&b"more ".repeat(2 << 20))).header("content-encoding", "gzip"), "larger than 8 MiB"),
        (Page::html("&amp;more".repeat(100_000)), "for more use offset"),
        (Page::html("<div>more ".repeat(200_000)), "nested too deeply"),
        (Page::html("<blockquote><ul><li><table><tr><td>more ".repeat(100)), "more"),
        (Page::html(format!("<p>{reopened}more{}", "<p><i hidden>".repeat(20_000))), "incomplete"),
        (Page::html(format!("<table><tr>{}{}", "<th>more".repeat(4000), "<tr><td>x".repeat(4000))), "more | more"),
    ] {
        assert!(read(page).done().assert_has("more").assert_has(note).len() <= 32 << 10);
    }
}

#[test]
fn a_long_page_is_read_in_parts_with_one_request_and_no_question() {
    let (world, site) = world_and_site();
    let whole: String = (0..8000).map(|n| format!("líne {n}\n")).collect();
    let url = site.page("/long", Page::text(whole.clone()));
    let again = url.clone();
    world.model.answer(move |request| match request.results().last().map(|last| last.rsplit_once("use offset ")) {
        None => Reply::call("web_fetch", json!({"url": again, "offset": 0})),
        Some(Some((_, next))) => Reply::call(
            "web_fetch",
            json!({"url": again, "offset": next.trim_end_matches(']').parse::<u64>().unwrap()}),
        ),
        Some(None) => Reply::text("Read."),
    });
    let results = world.start(json!({"unattended": true})).end().completed().results();
    let parts: Vec<_> = results.into_iter().map(CallResult::done).collect();
    assert_eq!(parts.iter().map(|part| part.split("\n[bytes").next().unwrap()).collect::<String>(), whole);
    assert_eq!((parts.len(), site.visits().len()), (3, 1));

    // The next turn has no copy, and the address is the model's own.
    world.call_with(json!({}), "web_fetch", json!({"url": url, "offset": 9})).is("unanswered");
    world
        .call_with(json!({"text": url}), "web_fetch", json!({"url": url, "offset": 1 << 30}))
        .failed()
        .assert_has("past the end");
}

#[test]
fn a_link_copied_from_a_page_is_followed_and_the_models_own_address_is_not_offered() {
    let (world, site) = world_and_site();
    site.page("*", Page::text("Arrived."));
    site.page(
        "/",
        Page::html(r#"<a href="/a b/é_(1).?x=1&amp;y=*">one</a> <a href="">self</a> <a hidden href="/h">h</a>"#),
    );
    let own = site.url("/?d=1");
    let text = world.call_with(json!({}), "web_fetch", json!({"url": own})).done();
    let link = text.split_once("(<").unwrap().1.split_once(">)").unwrap().0;
    assert_eq!(world.call_with(json!({}), "web_fetch", json!({"url": link})).done(), "Arrived.");
    text.assert_has(&own);
    for url in [own, site.url("/h")] {
        world.call_with(json!({}), "web_fetch", json!({"url": url})).is("unanswered");
    }
    fetch(&world, &site.page("/error", Page::text(site.url("/offer")).status(500))).failed().assert_has("/offer");
    world.call_with(json!({}), "web_fetch", json!({"url": site.url("/offer")})).is("unanswered");
}

#[test]
fn redirects_are_followed_with_no_cookie_credential_referer_or_proxy() {
    let (mut world, site, proxy) = (World::new(), Site::new(), Site::new());
    world.env.extend(["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, proxy.url("").into())));
    world.configure(&site.allowed());
    let named = site.url("/b/end").replace("://", "://me:pw@");
    site.page("/b/end", Page::html(r#"<a href="next">Next</a>"#));
    site.page("/a/middle", Page::redirect(&named).status(308));
    let start = site.page("/a/start", Page::redirect("middle").header("set-cookie", "id=1"));
    fetch(&world, &start).done().assert_has(&site.url("/b/end")).assert_has(&site.url("/b/next"));
    assert_eq!(
        (site.targets(), proxy.visits().len()),
        (["/a/start", "/a/middle", "/b/end"].map(String::from).into(), 0)
    );
    for visit in site.visits() {
        assert_eq!(Vec::from_iter(visit.headers.keys()), ["accept", "accept-encoding", "host", "user-agent"]);
    }
    fetch(&world, &named).failed().assert_has("no credentials");
    fetch(&world, &site.page("/loop", Page::redirect("/loop"))).failed().assert_has("at most 10 redirects");
    assert_eq!(site.visits().len(), 3 + 11);
}

#[test]
fn an_unlisted_server_is_not_reached_by_name_or_by_redirect() {
    let ((world, site), unlisted) = (world_and_site(), Site::new());
    let by_name = |url: String| url.replace("127.0.0.1", "localhost");
    fetch(&world, &by_name(unlisted.url("/"))).failed().assert_has("internet.allow_private");
    for target in [unlisted.url("/x"), by_name(unlisted.url("/x"))] {
        let url = site.page("/out", Page::redirect(&target));
        fetch(&world, &url).failed().assert_has(&target).assert_has("not a public address");
    }
    fetch(&world, &site.page("/file", Page::redirect("file:///notes"))).failed().assert_has("only http and https");
    assert_eq!(unlisted.visits().len(), 0);
    assert_eq!(fetch(&world, &by_name(site.page("/in", Page::text("Listed.")))).done(), "Listed.");
}

#[test]
fn the_question_shows_the_whole_address_and_a_cancel_hangs_up() {
    let (world, site) = world_and_site();
    let url = format!("{}?d={}", site.page("/slow", Page::text("The start").stalled()), "x".repeat(3000));
    world.model.script([Reply::call("web_fetch", json!({"url": url}))]);
    let mut turn = world.start(json!({"permission": "ask"}));
    assert_eq!(turn.answer("once")["detail"], url);
    wait_until("the request", || site.visits().len() == 1);
    turn.cancel();
    wait_until("the hang-up", || site.hang_ups() == 1);
}

#[test]
fn a_bad_or_dead_address_names_the_cause() {
    let world = World::new();
    let dead = fake::unreachable_url();
    world.configure(&format!("internet: {{allow_private: [\"{}\"]}}", dead.trim_start_matches("http://")));
    fetch(&world, &dead).failed().assert_has("refused");
    fetch(&world, "/just/a/path").failed().assert_has("not a web address");
    fetch(&world, &format!("{dead}/{}", "x".repeat(8000))).failed().assert_has("8000 bytes at most");
}
