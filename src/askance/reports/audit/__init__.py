"""`askance audit`: does a model look at the photo?"""
