//! npm and Python under the default sandbox, offline.

use tomo_tests::*;

fn hosts() -> impl Iterator<Item = Host> {
    Host::each(&[Kernel::THIS, Kernel::UBUNTU_22_04, Kernel::UBUNTU_24_04]).map(|mut host| {
        // The system's own programs, since another user may not get at the developer's.
        host.env.insert("PATH", "/usr/local/bin:/usr/bin:/bin".into());
        host
    })
}

#[test]
fn npm_packs_installs_and_tests() {
    installed("npm", "Run `source .ci/install`, or `apt-get install npm`");
    for host in hosts() {
        host.write(host.home.join(".npmrc"), "//localhost/:_authToken=canary\n");
        host.write("lib/package.json", json!({"name": "lib", "version": "1.0.0"}).to_string());
        host.write("lib/index.js", "module.exports = 'from the library';");
        let scripts = json!({"test": "node -p \"require('lib')\""});
        host.write("package.json", json!({"name": "app", "version": "1.0.0", "scripts": scripts}).to_string());
        let output = host.bash("npm pack ./lib && npm install --offline --no-audit ./lib-1.0.0.tgz && npm test").done();
        output.assert_has("from the library");
        host.bash("npm install --offline not-cached").failed().assert_has(r#"access: "network""#);
    }
}

#[test]
fn python_makes_a_venv_and_runs_its_tests() {
    for host in hosts() {
        let run = "python3 -m venv .venv && .venv/bin/pip --version && .venv/bin/python -m timeit -n 1 'import asyncio, tempfile; tempfile.mkdtemp(); asyncio.run(asyncio.sleep(0))'";
        host.bash(run).done().assert_has(".venv/lib");
        if host.kernel.has_namespaces {
            host.bash(
                "python3 -c 'import multiprocessing as m; print(m.get_context(\"fork\").Pool(2).map(abs, [-7]))'",
            )
            .done()
            .assert_has("[7]");
        }
    }
}
