fn main() -> std::process::ExitCode {
    gatescale::main()
}
