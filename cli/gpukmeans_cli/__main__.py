from gpukmeans_cli import main

main()
