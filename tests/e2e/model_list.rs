//! `tomo models`.

use tomo_tests::fake::{KEY, Vendor};
use tomo_tests::*;

fn server(vendor: Vendor, window: usize) -> Fake {
    let server = Fake::new(Dialect::OpenAi);
    server.quirks(|quirks| (quirks.keyless, quirks.vendor, quirks.window) = (true, Some(vendor), Some(window)));
    server
}

fn listed(world: &World) -> Vec<Value> {
    world.run(["models", "--json"]).ok().json().as_array().unwrap().clone()
}

#[test]
fn local_servers_come_first_then_the_configured_then_those_with_a_key_then_the_embedded() {
    let (mut world, groq) = (World::new(), Fake::new(Dialect::OpenAi));
    let (llama, vllm) = (server(Vendor::LlamaCpp, 4096), server(Vendor::Vllm, 8192));
    let addresses = [("LLAMACPP_BASE_URL", &llama), ("VLLM_BASE_URL", &vllm), ("GROQ_BASE_URL", &groq)];
    world.env.extend(addresses.map(|(variable, server)| (variable, server.base_url().into())));
    assert!(listed(&world).iter().all(|model| model["provider"] != "groq") && groq.listings() == 0);
    world.tomo(["secret", "set", "GROQ_API_KEY", "--file"]).stdin(KEY).run().ok();

    let models = listed(&world);
    let mut providers: Vec<_> = models.iter().map(|model| &model["provider"]).collect();
    providers.dedup();
    assert_eq!(providers, ["llamacpp", "vllm", "fake", "groq", "embedded"]);
    assert_eq!([&models[0]["context_window"], &models[1]["context_window"]], [4096, 8192]);
    let defaults: Vec<_> = models.iter().filter(|model| model["default"] == true).map(|model| &model["name"]).collect();
    assert_eq!(defaults, ["fake/small-model"]);

    let table = world.run(["models"]).ok().stdout;
    table.lines().find(|line| line.starts_with("fake/small-model ")).unwrap().assert_has("default");
    vllm.script([Reply::text("Hello!")]);
    world.run(["-p", "Hi!", "-m", models[2]["name"].as_str().unwrap()]).ok().stdout.assert_has("Hello!");
}

#[test]
fn a_provider_that_fails_is_one_line_and_another_program_on_a_port_is_passed_over() {
    let mut world = World::new();
    let site = Site::with([
        ("/page/models", Page::html("<h1>My blog</h1>")),
        ("/shop/models", Page::json(&json!({"data": {"cars": 3}}))),
        ("/slow/models", Page::text("").stalled()),
    ]);
    let others = [("LLAMACPP_BASE_URL", "/page"), ("VLLM_BASE_URL", "/shop"), ("LMSTUDIO_BASE_URL", "/slow")];
    world.env.extend(others.map(|(variable, path)| (variable, site.url(path).into())));
    let (dead, wrong) = (fake::unreachable_url(), world.model.provider("sk-revoked-0123456789"));
    world.configure(&format!("  dead: {{type: openai, base_url: \"{dead}\"}}\n  wrong: {wrong}\n"));

    let ran = world.run(["models"]).ok();
    ran.stdout.assert_has("fake/small-model").assert_has("embedded");
    ran.stderr.assert_has("dead: cannot reach").assert_has("wrong: wrong rejected the key");
    ran.printed().assert_lacks("sk-revoked").assert_lacks("llamacpp").assert_lacks("vllm").assert_lacks("lmstudio");
    assert_eq!(site.visits().len(), 3);
    let failed: Vec<_> = listed(&world).into_iter().filter(|entry| entry["error"].is_string()).collect();
    assert_eq!(failed.iter().map(|entry| &entry["provider"]).collect::<Vec<_>>(), ["dead", "wrong"]);
    assert_eq!(world.model.take_refusals().len(), 2);
}

#[test]
fn a_servers_names_stay_text_in_the_table_and_the_menu() {
    let mut world = World::unconfigured(Dialect::OpenAi);
    let names = json!({"data": [{"id": "${HOME}"}, {"id": "a\u{1b}]0;title\u{7}: #b"}]});
    let site = Site::with([("/v1/models", Page::json(&names))]);
    world.env.insert("VLLM_BASE_URL", site.url("/v1").into());
    let mut setup = Dialogue::with(world.tomo(["setup"]));
    setup.accept(&["Provider", "Model", "Mode", "Permission"]);
    for screen in [setup.finish(), world.run(["models"])] {
        screen.ok().stdout.assert_has("title").assert_lacks("\x1b]").assert_lacks("HOME");
    }
    assert_eq!(listed(&world)[0]["default"], true);
}

#[test]
fn with_nothing_set_up_there_is_the_embedded_model_and_it_is_not_the_default() {
    let world = World::unconfigured(Dialect::OpenAi);
    let ran = world.run(["models"]).ok();
    ran.stdout.assert_has("embedded").assert_lacks("default");
    ran.stderr.assert_has("tomo setup");
}
