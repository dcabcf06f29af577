/** For `node --import`. At exit it lists the files of code that were loaded, in the file that LOADED_FILES names. */
import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector';

process.on('exit', () => {
  const files = [];
  const session = new Session();
  session.connect();
  session.on('Debugger.scriptParsed', ({ params: { url, length } }) => files.push({ url, length }));
  session.post('Debugger.enable');
  session.disconnect();
  writeFileSync(process.env.LOADED_FILES, JSON.stringify(files.filter(({ url }) => url.startsWith('file:'))));
});
