fn main() -> std::process::ExitCode {
    upgate::run()
}
