/**
 * Back, forward and reload return to where the window was, and a link with `#` leads to its element. The browser would
 * try before the data has come.
 */

const REST_MS = 150;
/** A page's parts ask for their data one after another, so it must be quiet for some frames. */
const QUIET_FRAMES = 10;

let resting: number | undefined;
/** The frame that will next scroll the window back, while that goes on. */
let restoring: number | undefined;

export function keepScrollPositions(): void {
  history.scrollRestoration = 'manual';
  addEventListener('scroll', () => {
    clearTimeout(resting);
    if (restoring === undefined) resting = window.setTimeout(rememberScroll, REST_MS);
  });
  for (const type of ['wheel', 'keydown', 'pointerdown'])
    addEventListener(type, stopRestoring, { passive: true });
  // A plain link or a reload leaves without `go`.
  addEventListener('beforeunload', rememberScroll);
  addEventListener('popstate', () => restoreScroll(0));
  restoreScroll();
}

export function rememberScroll(): void {
  clearTimeout(resting);
  if (restoring === undefined) history.replaceState({ scrollY }, '');
  stopRestoring();
}

export function restoreScroll(otherwise?: number): void {
  clearTimeout(resting);
  stopRestoring();
  const place = (history.state as { scrollY: number } | null)?.scrollY;
  const anchor = place === undefined ? location.hash.slice(1) : '';
  const target = place ?? otherwise;
  if (target === undefined && anchor === '') return;
  const hold = (quietFrames: number): void => {
    if (anchor === '') scrollTo({ top: target });
    else document.getElementById(anchor)?.scrollIntoView();
    const quiet = document.querySelector('[aria-busy=true]') ? 0 : quietFrames + 1;
    restoring = quiet < QUIET_FRAMES ? requestAnimationFrame(() => hold(quiet)) : undefined;
  };
  hold(0);
}

function stopRestoring(): void {
  if (restoring !== undefined) cancelAnimationFrame(restoring);
  restoring = undefined;
}
