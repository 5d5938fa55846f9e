project:
    task:
        lifecycle: team
