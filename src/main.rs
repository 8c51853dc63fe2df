fn main() -> std::process::ExitCode {
    push::cli::main()
}
