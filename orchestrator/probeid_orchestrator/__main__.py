from probeid_orchestrator.cli import main

main()
