import gc


def command() -> None:
    gc.disable()  # importing makes no garbage, and looking for some slows every start
    try:
        from interp.cli import bundle

        bundle.start()
        from interp.cli.main import main
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    main()


if __name__ == "__main__":
    command()
