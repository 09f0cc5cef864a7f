/** The text of each of the console's files. */
export const assets: Record<'index.html' | 'app.js' | 'app.css' | 'icon.svg', string>
