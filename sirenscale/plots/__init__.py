"""Figures of the cube and of its inputs. They use no pyplot and change no setting."""
