/** Runs one call at a time, in order of arrival: two models that share a device would only slow each other. */
export class DeviceQueue {
  private last: Promise<unknown> = Promise.resolve();

  /** An aborted call rejects at once. If it had not begun, it never does. */
  run<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const result = this.hold(() => {
      signal.throwIfAborted();
      return work();
    });
    return unlessAborted(result, signal);
  }

  /** Settles only when `work` has had its turn. */
  hold<T>(work: () => Promise<T>): Promise<T> {
    const result = this.last.then(work);
    this.last = result.then(
      () => undefined,
      () => undefined,
    );
    return result;
  }
}

/** Stops waiting for work when the signal aborts. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
