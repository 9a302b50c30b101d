fn main() -> std::process::ExitCode {
    tomod::main()
}
