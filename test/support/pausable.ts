/** The flow control of a WebSocket. */
export const pausable = () => {
  const socket = {
    isPaused: false,
    pause: () => Object.assign(socket, { isPaused: true }),
    resume: () => Object.assign(socket, { isPaused: false }),
  };
  return socket;
};
