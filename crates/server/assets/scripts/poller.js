const REST_MS = 2000;

/** Runs a task again and again while the page is visible, one run at a time. */
export class Poller {
  #task;
  #run = null;
  #timer;

  /** The task is given a signal, which aborts when its run is no longer wanted. */
  constructor(task) {
    this.#task = task;
  }

  /** Whether it has been started, and not stopped since. */
  get isRunning() {
    return this.#run !== null;
  }

  /** Abandons the run in hand, and starts another at once. */
  async restart() {
    this.stop();
    this.#run = new AbortController();
    const { signal } = this.#run;
    try {
      await this.#task(signal);
    } catch (error) {
      if (!signal.aborted) reportError(error);
    }
    if (!signal.aborted) this.#timer = setTimeout(() => document.hidden || this.restart(), REST_MS);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#run?.abort();
    this.#run = null;
  }
}
