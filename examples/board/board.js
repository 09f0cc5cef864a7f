export const CHANNEL = 'board'
export const COLUMNS = ['To do', 'Doing', 'Done']
export const MAX_CARDS = 200
export const MAX_TITLE = 120
