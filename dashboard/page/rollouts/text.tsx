import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { visible } from '../format.js';

const OPENING = { characters: 480, lines: 8 };

interface Props {
  text: string;
  /** Until the reader chooses. */
  isUnfolded?: boolean;
  /** Has one capturing group, around the whole match. */
  matches?: RegExp | null;
}

/** What a model or a data set wrote, as it is. A long text shows its opening until asked for more. */
export function Text({ text, isUnfolded = false, matches }: Props): VNode {
  const [choice, setChoice] = useState<boolean>();
  const isWhole = choice ?? isUnfolded;
  const opening = text.slice(0, OPENING.characters).split('\n', OPENING.lines).join('\n');
  const shown = isWhole ? text : opening;
  return (
    <div class="text">
      {text.trim() === '' && <span class="muted">(blank)</span>}
      {matches ? <Marks pieces={shown.split(matches)} /> : visible(shown)}
      {opening !== text && (
        <button class="more" aria-expanded={isWhole} onClick={() => setChoice(!isWhole)}>
          {isWhole ? 'less' : '… more'}
        </button>
      )}
    </div>
  );
}

/** Every second piece is a match. */
export function Marks({ pieces }: { pieces: string[] }): VNode {
  return <>{pieces.map(visible).map((piece, index) => (index % 2 ? <mark>{piece}</mark> : piece))}</>;
}
