from .translator import Translator as Translator
