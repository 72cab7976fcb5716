import gc

if __name__ == "__main__":
    gc.disable()  # importing makes no garbage, and looking for some slows every start
    from interp.cli import main

    main()
