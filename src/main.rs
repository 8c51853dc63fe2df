/// Rendering allocates much, and the system's allocator took a fifth of the controller's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    push::cli::main()
}
